package job

import (
	"context"
	"slices"

	"github.com/raftmr/raftmr/internal/checkpoint"
	"github.com/raftmr/raftmr/internal/input"
	"github.com/raftmr/raftmr/internal/manifest"
	"github.com/raftmr/raftmr/internal/plan"
)

// markRedone marks the stages of a new plan that --redo names, and those after them.
// The client has done the same for the stages of the kept work. Both count, because an
// edit moves line numbers, and the user may have given the old number or the new one.
//
// It also writes the note of a job that resumes, since the next run must learn what this
// one has ruled out even if it saves nothing. The plan's first stage has the given number.
func (j *Job) markRedone(ctx context.Context, m *manifest.Manifest, first *input.Plan, previous, p *plan.Plan, number int) error {
	note, changed := j.note(m, first), previous == nil
	p.Redone = previous != nil && previous.Redone
	for i, labels := range p.Labels() {
		if !p.Redone && m.Reuse.Redo != "" && labels.Match(m.Reuse.Redo) {
			p.Redone, changed, note.Earlier = true, true, slices.Clone(note.Earlier)
			for n := range note.Earlier {
				note.Earlier[n].Stages = min(note.Earlier[n].Stages, number+i)
			}
		}
		p.Stages[i].Redone = p.Redone
	}
	if !m.Reuse.Resume || !changed {
		return nil
	}
	return j.area.Explain(checkpoint.ForJob(j.area, m.Encryption).WriteNote(ctx, note))
}
