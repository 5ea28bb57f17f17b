package dashboard

import (
	"fmt"
	"testing"

	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/internal/wire/wiretest"
)

func TestEdgesLeadForwardWhateverThePlansOrder(t *testing.T) {
	stage := func(id, round uint32, reads ...uint32) *wire.StageStatus {
		s := &wire.StageStatus{Id: id}
		if round > 0 {
			s.Round = &wire.Round{Loop: "loop", Number: round, Limit: 2}
		}
		for _, from := range reads {
			s.Inputs = append(s.Inputs, &wire.StageEdge{Input: wiretest.Shuffle(from)})
		}
		return s
	}
	for want, stages := range map[string][]*wire.StageStatus{
		"2 1 2>1 ": {stage(1, 1), stage(2, 0), stage(3, 2, 1, 2)},
		// Stage 2 reads the loop's first round, and its second round reads stage 2.
		"2 1 4 2>1 1>4 ": {stage(1, 1), stage(2, 0, 1), stage(3, 2, 2), stage(4, 0, 3)},
		// An old job's edges name no stage.
		"1 2 ": {stage(1, 0), stage(2, 0, 0)},
	} {
		got, g := "", newGraph(history{status: &wire.JobStatus{Stages: stages}})
		for _, n := range g.Nodes {
			got += fmt.Sprintf("%d ", n.ID)
		}
		for _, e := range g.Edges {
			got += fmt.Sprintf("%d>%d ", e.From, e.To)
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestBusyTimeCountsOverlapsOnceAndGapsNever(t *testing.T) {
	attempts := []*wire.Attempt{
		{StartedMs: 900}, // It is still running.
		{StartedMs: 100, EndedMs: 400},
		{StartedMs: 200, EndedMs: 300, Outcome: wire.Outcome_OUTCOME_USER_ERROR},
		{StartedMs: 350, EndedMs: 500},
		{EndedMs: 800, Outcome: wire.Outcome_OUTCOME_RETURNED},
	}
	if got, want := effortOf(attempts, 1000), (effort{WorkMS: 650, BusyMS: 500, Errors: 1}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
