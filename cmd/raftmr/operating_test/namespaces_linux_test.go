package operating_test

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/raftmr/raftmr/internal/cluster"
	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

// isolated runs the test again with a network and mounts of its own, and
// reports whether this is that run. What it makes there goes when it ends,
// however that happens, and nothing in there can reach another machine.
func isolated(t *testing.T) bool {
	if os.Getenv(builtVariable) != "" {
		system(t, "ip link set lo up")
		return true
	}
	t.Parallel()
	need(t, "ip", "nsenter", "mount")
	self, err := os.Executable()
	ct.Must(t, err)
	again := exec.CommandContext(t.Context(), self, "-test.v", "-test.timeout=5m", "-test.run=^"+t.Name()+"$")
	again.Env = append(os.Environ(), builtVariable+"="+ct.Binary)
	again.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		Pdeathsig:   syscall.SIGKILL,
	}
	switch said, err := again.CombinedOutput(); {
	case errors.As(err, new(*exec.ExitError)):
		t.Fatalf("%s", said)
	case err != nil:
		lacking(t, fmt.Errorf("can't make namespaces: %w", err))
	case strings.Contains(string(said), "--- SKIP"):
		t.Skipf("%s", said)
	}
	return false
}

// system runs a script that sets the scene.
func system(t *testing.T, script string, args ...string) {
	t.Helper()
	if said, err := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...).CombinedOutput(); err != nil {
		lacking(t, fmt.Errorf("%s: %w: %s", script, err, said))
	}
}

// The test itself is number 100 on the network. Host N has the addresses
// 192.0.2.N and 2001:db8::N, and the names hostN and hostN-v6.
const testAddress = "192.0.2.100"

func makeNetwork(t *testing.T) {
	names := "127.0.0.1 localhost\n"
	for n := 1; n <= 6; n++ {
		names += fmt.Sprintf("192.0.2.%d host%[1]d\n2001:db8::%[1]d host%[1]d-v6\n", n)
	}
	hosts := filepath.Join(t.TempDir(), "hosts")
	write(t, hosts, names)
	system(t, `mount --bind "$1" /etc/hosts
		ip link add lan address 02:00:00:00:00:01 type bridge
		ip address add "$2/24" dev lan
		ip address add 2001:db8::100/64 dev lan nodad
		ip link set lan up`, hosts, testAddress)
}

// host is a pair of namespaces. Its disk is /mnt, and it can't see the
// temporary folder, where everything else of the test is.
type host struct{ pid int }

func makeHost(t *testing.T, c *cluster.Cluster, n int) host {
	holder := exec.Command("sh", "-ec", `mount -t tmpfs disk /mnt; cp "$1" /mnt/raftmr; cp -r "$2" /mnt/certs
		mount -t tmpfs temp "$3"; echo ready; exec cat`, "sh", ct.Binary, c.Certs, os.TempDir())
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWNET}
	lifeline, err := holder.StdinPipe()
	ct.Must(t, err)
	ready, err := holder.StdoutPipe()
	ct.Must(t, err)
	holder.Stderr = os.Stderr
	ct.Must(t, holder.Start())
	t.Cleanup(func() {
		lifeline.Close()
		_ = holder.Wait()
	})
	_, err = bufio.NewReader(ready).ReadString('\n')
	ct.Must(t, err)
	system(t, `ip link add "port$2" master lan up type veth peer name eth0 netns "$1"
		nsenter --target "$1" --net sh -ec "ip address add 192.0.2.$2/24 dev eth0
			ip address add 2001:db8::$2/64 dev eth0 nodad; ip link set lo up; ip link set eth0 up"`, strconv.Itoa(holder.Process.Pid), strconv.Itoa(n))
	return host{holder.Process.Pid}
}

// path leads from the test to a file of the host.
func (h host) path(name string) string { return fmt.Sprintf("/proc/%d/root%s", h.pid, name) }

func (h host) start(t *testing.T, p *cluster.Process, args ...string) {
	p.Binary = "nsenter"
	p.Args = slices.Concat([]string{"--target", strconv.Itoa(h.pid), "--net", "--mount", "/mnt/raftmr"}, args, []string{"--certs", "/mnt/certs", "--data", "/mnt/data"})
	ct.Must(t, p.Start())
}

func (h host) startWorker(t *testing.T, c *cluster.Cluster, args ...string) {
	p := c.NewProcess(fmt.Sprint("w", len(c.Workers)+1))
	c.Workers = append(c.Workers, p)
	h.start(t, p, append([]string{"worker", "--slots", "1"}, args...)...)
}
