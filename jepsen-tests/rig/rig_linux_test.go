package rig

import (
	"net"
	"os"
	"testing"

	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

// If callers went unnamed, no partition would cut anything, and every round would pass.
func TestACallerIsNamedByItsProcess(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ct.Must(t, err)
	defer listener.Close()
	caller, err := net.Dial("tcp", listener.Addr().String())
	ct.Must(t, err)
	defer caller.Close()
	accepted, err := listener.Accept()
	ct.Must(t, err)
	defer accepted.Close()
	r := &Rig{Workers: []*Node{{Name: "parent"}, {Name: "self"}}}
	r.Workers[0].pid.Store(int64(os.Getppid()))
	r.Workers[1].pid.Store(int64(os.Getpid()))
	if name := r.identify(accepted); name != "self" {
		t.Errorf("the caller is %q", name)
	}
}
