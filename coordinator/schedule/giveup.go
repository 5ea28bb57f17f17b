package schedule

import (
	"cmp"
	"fmt"
	"time"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// How long a job that fits none of the workers waits for one that it does. A job
// that has been planned did fit one, which may recover or, if it is gone, restart.
const (
	newJobPatienceMS     = 2_000
	plannedJobPatienceMS = 10_000
	restartPatienceMS    = 60_000
)

// A job fails once every worker that could run it has had nothing but persistent
// errors for persistenceMS, if one task has met persistentErrorLimit of them. Those
// two limits keep a short outage, or rare errors in a long job, from ending it.
const (
	persistenceMS        = 3_000
	persistentErrorLimit = 3
	// pausedWitnessMS is how long the verdict waits for a worker whose disk is full.
	pausedWitnessMS = 15_000
)

// maxVerdicts bounds the verdicts in one decision, and so an entry's size.
const maxVerdicts = 16

// persistentErrors are system errors that waiting won't mend, in one stage of a job.
type persistentErrors struct {
	// runs holds the workers that have met one since their last success.
	runs map[id.Worker]errorRun
	// all covers the errors of every worker.
	all errorRun
	// message is that of the last one, and count is the number of system errors of its task.
	message string
	count   uint32
}

// errorRun is the time from one error to another, with no success in between.
type errorRun struct{ firstMS, lastMS int64 }

func (e errorRun) lengthMS() int64 { return e.lastMS - e.firstMS }

func (p *persistentErrors) add(worker id.Worker, message string, count uint32, nowMS int64) {
	if len(p.runs) == 0 {
		p.runs, p.all.firstMS = map[id.Worker]errorRun{}, nowMS
	}
	p.runs[worker] = errorRun{cmp.Or(p.runs[worker].firstMS, nowMS), nowMS}
	p.all.lastMS, p.message, p.count = nowMS, message, count
}

// hopeless reports whether a worker's errors have lasted too long to be a brief outage.
func (p *persistentErrors) hopeless(worker id.Worker) bool {
	return p.runs[worker].lengthMS() >= persistenceMS
}

// Unfit says why a worker can't run the job's present phase, or "" if it can.
func Unfit(job *fsm.Job, worker *wire.WorkerInfo) string {
	if reason, declined := job.GetDeclined()[worker.GetId()]; declined {
		return "declined it: " + reason
	}
	return mismatch(job, worker)
}

// mismatch is the part of Unfit that lasts for as long as the worker does.
func mismatch(job *fsm.Job, worker *wire.WorkerInfo) string {
	spec := job.GetSpec()
	switch {
	case spec.GetManifestFormat() > worker.GetManifestFormat():
		return "runs an older release of raftmr than the client that submitted the job; upgrade it"
	case job.GetPhase() >= wire.Phase_PHASE_COMMITTING:
		return ""
	case spec.GetPlatform() != "" && spec.GetPlatform() != worker.GetPlatform():
		return fmt.Sprintf("is %s, and the job was built for %s", worker.GetPlatform(), spec.GetPlatform())
	case spec.GetProtocol() != worker.GetProtocol():
		return fmt.Sprintf("speaks task protocol %d, and the job %d; use the same release of raftmr for both", worker.GetProtocol(), spec.GetProtocol())
	default:
		return worker.Shortfall(spec.GetRequired())
	}
}

// verdict adds a command unless the decision has its fill, and reports whether it did.
func (p *pass) verdict(command *wire.Command) bool {
	if p.verdicts++; p.verdicts > maxVerdicts {
		return false
	}
	p.Commands = append(p.Commands, command)
	return true
}

func (p *pass) fail(job *fsm.Job, reason string) { p.failInPhase(job, job.GetPhase(), reason) }

// failInPhase has no effect if the job is in another phase when the command is applied.
func (p *pass) failInPhase(job *fsm.Job, phase wire.Phase, reason string) {
	p.verdict(&wire.Command{Kind: &wire.Command_EndJob{EndJob: &wire.EndJob{
		Job: string(job.ID()), State: wire.JobState_JOB_STATE_FAILED, Message: reason, Phase: phase,
	}}})
}

// giveUp fails a job that is out of time, or that no worker can run, and reports
// whether it did. A cluster with no workers at all fails nothing: its jobs wait.
func (p *pass) giveUp(job *jobView) bool {
	reason := p.timedOut(job)
	if reason != "" && job.GetPhase() == wire.Phase_PHASE_PLANNING {
		// Its plan may come earlier in the same entry, and it is out of time all the same.
		p.failInPhase(job.Job, wire.Phase_PHASE_RUNNING, reason)
	}
	if len(job.work) > 0 {
		reason = cmp.Or(reason, p.stranded(job.Job, job.memory))
	}
	for _, s := range job.work {
		reason = cmp.Or(reason, p.failsEverywhere(s))
	}
	if reason != "" {
		p.fail(job.Job, reason)
	}
	return reason != ""
}

func (p *pass) timedOut(job *jobView) string {
	limitMS := job.GetSpec().GetTimeoutMs()
	if limitMS == 0 || job.GetState() != wire.JobState_JOB_STATE_RUNNING || job.GetPhase() > wire.Phase_PHASE_COMMITTING || p.nowMS-job.GetStartedMs() <= limitMS {
		return ""
	}
	reason := fmt.Sprintf("it ran longer than its --timeout of %s", time.Duration(limitMS)*time.Millisecond)
	if waiting := p.explain(job); waiting != "" {
		reason += "\nIts last status was: " + waiting
	}
	return reason
}

func (p *pass) failsEverywhere(s *stageView) string {
	errors := s.persistent()
	if len(errors.runs) == 0 || errors.count < persistentErrorLimit {
		return ""
	}
	witnesses := 0
	for worker := range p.state.Workers() {
		condition := p.conditions[worker.ID()]
		switch {
		case errors.hopeless(worker.ID()):
			witnesses++
		case Unfit(s.job.Job, worker.Info) != "", p.broken(worker.ID()), p.stalledFor(s.job, worker.ID()):
		case condition == nil || condition.Paused == "":
			return ""
		case condition.Paused != wire.Draining && errors.all.lengthMS() < pausedWitnessMS:
			return ""
		}
	}
	if witnesses == 0 {
		return ""
	}
	return errors.message + "\n(no worker could get past this error)"
}

func (p *pass) stranded(job *fsm.Job, memory *jobMemory) string {
	var example *fsm.Worker
	for worker := range p.state.Workers() {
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
		memory.strandedMS = p.nowMS
	}
	patienceMS := int64(newJobPatienceMS)
	if planner := job.Planner(); planner != nil {
		if patienceMS = plannedJobPatienceMS; p.state.Worker(id.Worker(planner.GetWorker())) == nil {
			patienceMS = restartPatienceMS
		}
	}
	// A live attempt may yet show that its worker has recovered.
	if p.nowMS-memory.strandedMS < patienceMS || job.LiveCount() > 0 {
		return ""
	}
	return fmt.Sprintf("no worker can run this job: %s %s", example.ID(), Unfit(job, example.Info))
}
