package check

import (
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/jepsen-tests/workload"
)

const searchLimit = time.Minute

// contenders is the model's state: the one or two jobs that want one output, each as
// far as it is known to have come. A job moves on by itself, so it may really
// be further. The zero Progress is a job that doesn't exist.
type contenders [2]workload.Progress

const (
	waiting   = wire.JobState_JOB_STATE_WAITING
	cancelled = wire.JobState_JOB_STATE_CANCELLED
)

func exists(job workload.Progress) bool { return job != workload.Progress{} }

// reaches reports whether a job can get from one point to another with no
// client's help. In particular it can't cancel itself.
func reaches(from, to workload.Progress) bool {
	if !exists(from) || to.Phase < from.Phase || to.Epoch < from.Epoch || to.Epoch == from.Epoch && to.Ended < from.Ended {
		return false
	}
	return to.State == from.State || !from.State.Ended() && to.State > from.State && to.State != cancelled
}

func (s contenders) with(contender int, state wire.JobState, phase wire.Phase) contenders {
	s[contender].State, s[contender].Phase = state, max(phase, s[contender].Phase)
	return s
}

// step returns the states that an operation may leave; none if it is impossible.
func (s contenders) step(op workload.Operation) []contenders {
	// A commit that finds its uploads gone sends the job back to make them again.
	if _, onS3 := workload.S3Key(op.Output); onS3 && !s[op.Contender].State.Ended() && s[op.Contender].Phase == wire.Phase_PHASE_COMMITTING {
		s[op.Contender].Phase = wire.Phase_PHASE_RUNNING
	}
	job := s[op.Contender]
	switch {
	case op.Answer == workload.Unknown:
		op.Answer = workload.OK
		return append(s.step(op), s)
	case op.Answer == workload.NotFound:
		return s.onlyIf(!exists(job))
	case op.Action == workload.Submit:
		return s.submit(op)
	case op.Action == workload.Cancel && op.Answer == workload.TooLate:
		return s.with(op.Contender, job.State, wire.Phase_PHASE_COMMITTING).onlyIf(exists(job) && job.State != cancelled)
	case op.Action == workload.Cancel:
		inTime := job.State == cancelled || exists(job) && job.Phase < wire.Phase_PHASE_COMMITTING
		return s.with(op.Contender, cancelled, wire.Phase_PHASE_CLEANING_UP).onlyIf(op.Answer == workload.OK && inTime)
	default:
		s[op.Contender] = op.Seen
		return s.onlyIf(op.Answer == workload.OK && reaches(job, op.Seen))
	}
}

func (s contenders) submit(op workload.Operation) []contenders {
	rival := 1 - op.Contender
	owned := exists(s[rival]) && !s[rival].State.Ended()
	switch {
	case exists(s[op.Contender]):
		return s.onlyIf(op.Answer == workload.OK)
	case op.Answer != workload.OK:
		return s.onlyIf(op.Answer == workload.Conflict && owned)
	}
	s = s.with(op.Contender, waiting, wire.Phase_PHASE_WAITING)
	if !owned {
		return []contenders{s}
	}
	// The rival must have ended unseen.
	return []contenders{
		s.with(rival, wire.JobState_JOB_STATE_SUCCEEDED, wire.Phase_PHASE_CLEANING_UP),
		s.with(rival, wire.JobState_JOB_STATE_FAILED, wire.Phase_PHASE_CLEANING_UP),
	}
}

func (s contenders) onlyIf(possible bool) []contenders {
	if possible {
		return []contenders{s}
	}
	return nil
}

var model = (&porcupine.NondeterministicModel{
	Init: func() []any { return []any{contenders{}} },
	Step: func(state, op, _ any) (next []any) {
		for _, s := range state.(contenders).step(op.(workload.Operation)) {
			next = append(next, s)
		}
		return next
	},
	DescribeOperation: func(input, _ any) string {
		op := input.(workload.Operation)
		return fmt.Sprintf("%s %d: %s %s %s %d", op.Action, op.Contender, op.Answer, op.Seen.State.Word(), op.Seen.Phase, op.Seen.Ended)
	},
}).ToModel()

// linearizable checks each output's history alone, as no call touches two. The runs of
// a series follow each other, and so each has a history of its own.
func (r *report) linearizable(e Evidence) {
	histories, clients := map[string][]porcupine.Operation{}, map[string]int{}
	for _, op := range e.History {
		if op.Answer == workload.Unknown {
			op.Return = math.MaxInt64
		}
		if _, known := clients[op.Client]; !known {
			clients[op.Client] = len(clients)
		}
		subject := fmt.Sprintf("%s, run %d,", op.Output, op.Run)
		histories[subject] = append(histories[subject], porcupine.Operation{ClientId: clients[op.Client], Input: op, Call: int64(op.Call), Return: int64(op.Return)})
	}
	for _, output := range slices.Sorted(maps.Keys(histories)) {
		if result, info := porcupine.CheckOperationsVerbose(model, histories[output], searchLimit); result != porcupine.Ok {
			_ = porcupine.VisualizePath(model, info, e.Picture) // the history is kept too
			r.add(Linearizable, "Porcupine finds the calls about %s %s; see %s", filepath.Base(output), result, filepath.Base(e.Picture))
			return
		}
	}
}
