package schedule

import (
	"fmt"
	"slices"
	"strings"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/wire"
)

// Explain returns a sentence that says what a job is waiting for, or "" if the
// job is advancing or done.
func (s *Scheduler) Explain(state *fsm.State, situation Situation, job *fsm.Job) string {
	if job.GetPhase() == wire.Phase_PHASE_DONE {
		return ""
	}
	if job.GetState() == wire.JobState_JOB_STATE_WAITING && job.GetPhase() == wire.Phase_PHASE_PLAN {
		var names []string
		for _, before := range state.Awaited(job) {
			names = append(names, "job "+string(before.ID()))
		}
		return fmt.Sprintf("Waiting for %s to succeed.", strings.Join(names, " and "))
	}
	r := s.newRound(state, situation)
	return r.explain(r.newClaim(job))
}

func (r *round) explain(c *claim) string {
	switch stalled := r.stalled[c.Job]; {
	case len(stalled) > 0:
		return fmt.Sprintf("Waiting for %s, which is stalled on worker %s while %s.", stalled[0].TaskName(), stalled[0].GetWorker(), r.progress(c, stalled[0]).GetStalled())
	case c.LiveCount() > 0 || !c.runnable:
		return ""
	case len(r.seatsFor(c)) == 0:
		return r.explainNoWorker(c)
	}
	for task := range c.Pending(c.phase) {
		if !r.resting(c, task) {
			return r.explainNoRoom(c)
		}
	}
	return "Waiting to try a failed task again."
}

func (r *round) explainNoWorker(c *claim) string {
	if at := slices.IndexFunc(r.seats, func(s *seat) bool { return Unfit(c.Job, s.Info) == "" }); at >= 0 {
		return fmt.Sprintf("Waiting for a worker with room. Worker %s is paused, because %s.", r.seats[at].ID(), r.seats[at].Paused)
	}
	if len(r.seats) > 0 {
		return fmt.Sprintf("No connected worker can run this job. Worker %s %s", r.seats[0].ID(), Unfit(c.Job, r.seats[0].Info))
	}
	if platform := c.Spec.GetPlatform(); platform != "" {
		return fmt.Sprintf("No worker is connected that can run this job, which is built for %s. It waits for one; see `raftmr status`.", platform)
	}
	return "No worker is connected that can run this job. It waits for one; start `raftmr worker`, or see `raftmr status`."
}

func (r *round) explainNoRoom(c *claim) string {
	if c.phase.TakesSlot() {
		return "Waiting for a slot, as the workers are busy with other jobs."
	}
	return fmt.Sprintf("Waiting for a worker to take its %s task.", c.phase.Word())
}
