package coordinator_test

import (
	"strings"
	"testing"

	"github.com/raftmr/raftmr/internal/certs"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

func TestALogOnAHungWorkerIsReportedInPlainWords(t *testing.T) {
	t.Parallel()
	n, job := startNodes(t, 1), id.NewJob()
	c := n.client(certs.Client)
	n.submit(c, job)
	// Like a stopped process, this listener takes connections and never answers.
	info := &wire.WorkerInfo{Id: "w", Name: "w", Slots: 1, Address: n.listen().Addr().String()}
	assignment := n.nextAssignment(n.attend(&wire.Report{Hello: &wire.Hello{Worker: info}}))
	_, err := c.Log(n.ctx, job, id.Attempt(assignment.GetAttempt()))
	if err == nil || !strings.Contains(err.Error(), "did not answer at "+info.GetAddress()) {
		t.Errorf("got %v", err)
	}
}
