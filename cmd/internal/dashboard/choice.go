package dashboard

import (
	"fmt"
	"slices"

	"github.com/raftmr/raftmr/cmd/internal/diagnose"
	"github.com/raftmr/raftmr/cmd/internal/report"
	"github.com/raftmr/raftmr/cmd/internal/words"
	"github.com/raftmr/raftmr/internal/wire"
)

// shownErrors bounds the failed attempts that a page lists.
const shownErrors = 10

// choice is the part of a job that the reader has chosen: a stage, a loop or one
// round of a loop. A nil choice is the whole job.
type choice struct {
	// Stage is the id of the node in the graph. Round is 0 for all of a loop's rounds.
	Stage uint32 `json:"stage"`
	Round uint32 `json:"round"`
	Name  string `json:"name"`
	// Stages are the ids of the stages that it stands for, in rising order.
	Stages []uint32 `json:"stages"`
}

// choose returns nil if the graph has no such node.
func (g graph) choose(id, round uint32) *choice {
	at := slices.IndexFunc(g.Nodes, func(n *node) bool { return n.ID == id })
	if at < 0 {
		return nil
	}
	c := &choice{Stage: id, Round: round, Name: inRound(g.Nodes[at].Name, round), Stages: []uint32{}}
	for _, stage := range g.Nodes[at].stages {
		if round == 0 || stage.GetRound().GetNumber() == round {
			c.Stages = append(c.Stages, stage.GetId())
		}
	}
	return c
}

func inRound(name string, round uint32) string {
	if round == 0 {
		return name
	}
	return fmt.Sprintf("%s in round %d", name, round)
}

func (c *choice) has(stage uint32) bool {
	if c == nil {
		return true
	}
	_, found := slices.BinarySearch(c.Stages, stage)
	return found
}

func (c *choice) errors(h history) (shown []report.Attempt, count int) {
	var failed []*wire.Attempt
	for _, attempt := range h.GetAttempts() {
		if report.Failed(attempt) && c.has(attempt.GetStage()) {
			failed = append(failed, attempt)
		}
	}
	report.FailuresFirst(h.status, failed)
	shown = []report.Attempt{}
	for _, attempt := range failed[:min(len(failed), shownErrors)] {
		row := report.NewAttempt(attempt, h.status.GetNowMs())
		row.Message = words.Gist(row.Message)
		shown = append(shown, row)
	}
	return shown, len(failed)
}

// partitions has the bytes that were written for each task of a stage.
type partitions struct {
	Stage uint32  `json:"stage"`
	Name  string  `json:"name"`
	Bytes []int64 `json:"bytes"`
	// Complete means that the stages which write them have finished.
	Complete bool `json:"complete"`
	// Skewed means that a finding blames the largest.
	Skewed bool `json:"skewed"`
}

// partitions describes the chosen stage that is skewed, or else the one that has the
// largest partition. It returns nil if nothing has been shuffled to any of them.
func (c *choice) partitions(h history, findings []diagnose.Finding) (shown *partitions) {
	completed, largest := map[uint32]bool{}, int64(-1)
	for _, stage := range h.status.GetStages() {
		id := stage.GetId()
		completed[id] = stage.GetCompleted()
		sizes := h.GetPartitions()[id].GetBytes()
		if !c.has(id) || len(sizes) == 0 {
			continue
		}
		p := &partitions{
			Stage: id, Name: inRound(stage.GetName(), stage.GetRound().GetNumber()), Bytes: sizes,
			Complete: !slices.ContainsFunc(stage.GetInputs(), func(e *wire.StageEdge) bool { return !completed[e.GetInput().GetStage()] }),
			Skewed:   slices.ContainsFunc(findings, func(f diagnose.Finding) bool { return f.Kind == diagnose.Skew && f.Stage == id }),
		}
		if p.Skewed {
			return p
		}
		// A lone partition has nothing to be compared with, so it is shown only if asked for.
		if most := slices.Max(sizes); most > largest && (len(sizes) > 1 || c != nil) {
			shown, largest = p, most
		}
	}
	return shown
}
