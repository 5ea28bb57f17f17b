package job

// The checkpoint of a planning task is its input, and not its plan. So a job that
// resumes plans again with its present code, without the stages that made that input.

import (
	"context"
	"io"

	"github.com/raftmr/raftmr/internal/checkpoint"
	"github.com/raftmr/raftmr/internal/fingerprint"
	"github.com/raftmr/raftmr/internal/pipe"
	"github.com/raftmr/raftmr/internal/plan"
)

func (t *task) planningPlaces() (saved, sought []place) {
	// Two plans may read the same input, and each needs its own record of its stages' names.
	sum := fingerprint.Of(t.job.saver.settings, t.InputDigests, t.attempt.assignment.GetStageNumber())
	return t.placesOf(sum, sum)
}

// gatherInputs reads all of a planning task's inputs, which are small, into memory.
func (t *task) gatherInputs(ctx context.Context) error {
	if t.attempt.assignment.GetTryCheckpoint() {
		if err := t.findInputs(ctx, digestsOnly); err != nil || t.restoreInputs(ctx) {
			return err
		}
		if t.attempt.assignment.GetInputGone() {
			return errNoCheckpoint
		}
	}
	if err := t.findInputs(ctx, withOutput); err != nil {
		return err
	}
	for _, input := range t.inputs {
		stream, fetched, err := pipe.New()
		if err != nil {
			return err
		}
		read := make(chan []byte, 1)
		go func() {
			defer stream.Close()
			data, _ := io.ReadAll(stream) // A pipe fails only at the end that writes.
			read <- data
		}()
		err = t.fetchInto(ctx, input, fetched)
		if fetched.Close(); err != nil {
			return err
		}
		t.gathered = append(t.gathered, <-read)
	}
	return nil
}

func (t *task) restoreInputs(ctx context.Context) bool {
	defer t.attempt.Step(restoreStep)()
	_, sought := t.planningPlaces()
	for _, at := range sought {
		if records, err := at.store.Load(ctx, at.key); err == nil && len(records) == 1 && len(records[0].Inputs) == len(t.inputs) {
			t.gathered = records[0].Inputs
			return true
		}
	}
	return false
}

// saveInputs also records the names of the stages that were planned, which --redo looks up.
func (t *task) saveInputs(planned *plan.Plan) {
	saved, _ := t.planningPlaces()
	t.job.saver.writeSoon(write{saved[0], []checkpoint.Record{{
		Inputs: t.gathered, FirstStage: int(t.attempt.assignment.GetStageNumber()), Stages: planned.Labels(),
	}}})
}
