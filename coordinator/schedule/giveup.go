package schedule

import (
	"fmt"
	"time"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/wire"
)

// How long a job that fits none of the workers waits for one that it does. One
// that has run before is likely to get its worker back from a restart.
const (
	newJobPatienceMS     = 2_000
	plannedJobPatienceMS = 60_000
)

// maxVerdicts bounds the jobs that one decision fails, and so an entry's size.
const maxVerdicts = 16

// Unfit says why a worker can't run the job's present phase, or "" if it can.
func Unfit(job *fsm.Job, worker *wire.WorkerInfo) string {
	spec := job.GetSpec()
	if reason, declined := job.GetDeclined()[worker.GetId()]; declined {
		return "declined it: " + reason
	}
	switch {
	case job.GetPhase() >= wire.Phase_PHASE_COMMIT:
		return ""
	case spec.GetPlatform() != "" && spec.GetPlatform() != worker.GetPlatform():
		return fmt.Sprintf("is %s, and the job was built for %s", worker.GetPlatform(), spec.GetPlatform())
	case spec.GetProtocol() != worker.GetProtocol():
		return fmt.Sprintf("speaks task protocol %d, and the job %d; use the same release of raftmr for both", worker.GetProtocol(), spec.GetProtocol())
	default:
		return ""
	}
}

// giveUp fails a job that is out of time, or that no worker can run. A cluster
// with no workers at all fails nothing: its jobs wait.
func (r *round) giveUp(job *fsm.Job, memory *jobMemory) bool {
	reason := r.stranded(job, memory)
	if limitMS := job.GetSpec().GetTimeoutMs(); limitMS > 0 && job.GetPhase() < wire.Phase_PHASE_COMMIT && r.nowMS-job.GetStartedMs() > limitMS {
		reason = fmt.Sprintf("it ran longer than its --timeout of %s", time.Duration(limitMS)*time.Millisecond)
	}
	if reason != "" && len(r.Commands) < maxVerdicts {
		r.Commands = append(r.Commands, &wire.Command{Kind: &wire.Command_EndJob{EndJob: &wire.EndJob{
			Job: string(job.ID()), State: wire.JobState_JOB_STATE_FAILED, Message: reason, Phase: job.GetPhase(),
		}}})
	}
	return reason != ""
}

func (r *round) stranded(job *fsm.Job, memory *jobMemory) string {
	var example *fsm.Worker
	for worker := range r.state.Workers() {
		if Unfit(job, worker.Info) == "" {
			example = nil
			break
		}
		if example == nil || worker.ID() < example.ID() {
			example = worker
		}
	}
	if example == nil {
		memory.strandedMS = 0
		return ""
	}
	if memory.strandedMS == 0 {
		memory.strandedMS = r.nowMS
	}
	patienceMS := int64(newJobPatienceMS)
	if job.GetPlan() != nil {
		patienceMS = plannedJobPatienceMS
	}
	if r.nowMS-memory.strandedMS < patienceMS {
		return ""
	}
	return fmt.Sprintf("no worker can run this job: %s %s", example.ID(), Unfit(job, example.Info))
}
