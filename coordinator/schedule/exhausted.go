package schedule

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

const (
	// overfilledPatienceMS is how long every worker's disk may stay full of jobs'
	// stage output before a job fails. It lets deletions that are under way finish.
	overfilledPatienceMS = 10_000
	// MaxLiveBytes bounds the records of unfinished jobs, which every coordinator
	// keeps in memory. It is twice what the largest job allowed can need.
	MaxLiveBytes = 1 << 30
)

// relieveFullDisks fails the job with the most stage output when such output has
// filled the disk of every worker that could run the jobs that hold it. None of those jobs could go on otherwise.
func (p *pass) relieveFullDisks() {
	scratchBytes := p.scratchOfStoppedJobs()
	if len(scratchBytes) == 0 {
		p.overfilledMS = 0
		return
	}
	if p.overfilledMS = cmp.Or(p.overfilledMS, p.nowMS); p.within(p.overfilledMS, overfilledPatienceMS) {
		return
	}
	largest := slices.MaxFunc(p.state.LiveJobs(), func(a, b *fsm.Job) int { return cmp.Compare(scratchBytes[a], scratchBytes[b]) })
	bytes := uint64(scratchBytes[largest])
	// The estimate takes all that the job holds to be from its last stage that has any output.
	stage := largest.Stages[0]
	for _, later := range largest.Stages {
		if len(later.Spec.GetOutputs()) > 0 && later.GetDone() > 0 {
			stage = later
		}
	}
	needed := bytes / uint64(max(1, stage.GetDone())) * uint64(stage.Total())
	p.fail(largest, fmt.Sprintf("it ran out of scratch space: %d of its %d %s tasks left %s on the workers, and every worker that can run it now has a full disk. "+
		"It needs about %s for its %[3]s output, and more if later tasks spill.\n%[6]s",
		stage.GetDone(), stage.Total(), stage.Spec.GetName(), humanize.IBytes(bytes), humanize.IBytes(max(bytes, needed)), wire.ScratchAdvice))
}

// scratchOfStoppedJobs returns the bytes that each job holds on the disks that
// jobs have filled. It returns nothing while one of those jobs may yet end and free its share.
func (p *pass) scratchOfStoppedJobs() map[*fsm.Job]int64 {
	scratchBytes := map[*fsm.Job]int64{}
	for _, w := range p.workers {
		for _, use := range w.Scratch {
			job := p.state.Job(id.Job(use.GetJob()))
			if job == nil || job.GetPhase() != wire.Phase_PHASE_RUNNING || p.advances(job) || p.hasDiskFor(job) {
				return nil
			}
			scratchBytes[job] += use.GetBytes()
		}
	}
	return scratchBytes
}

// hasDiskFor reports whether a sound worker that can run the job has room on its disk.
func (p *pass) hasDiskFor(job *fsm.Job) bool {
	return slices.ContainsFunc(p.workers, func(w *workerView) bool {
		_, declined := job.Declined[w.Info.GetId()]
		return w.Paused == "" && !w.Stuck && !w.Unresponsive && !declined && mismatch(job, w.Info) == ""
	})
}

// advances reports whether the job has an attempt that runs and is not stalled.
func (p *pass) advances(job *fsm.Job) bool {
	for attempt := range job.Live {
		if attempt.GetStartedMs() != 0 && !slices.Contains(p.stalled[job], attempt) {
			return true
		}
	}
	return false
}

// boundState fails the largest unfinished job when all of them together have
// outgrown MaxLiveBytes.
func (p *pass) boundState() {
	var largest *fsm.Job
	total := 0
	for _, job := range p.state.LiveJobs() {
		// A job that has got to its commit grows no more, and is about to go.
		if job.GetPhase() >= wire.Phase_PHASE_COMMITTING {
			continue
		}
		if total += job.Bytes(); largest == nil || job.Bytes() > largest.Bytes() {
			largest = job
		}
	}
	if total > MaxLiveBytes {
		p.fail(largest, fmt.Sprintf("the records of the cluster's unfinished jobs passed their limit of %s, and this job's %s were the most; raise --split-size, or run fewer large jobs at once",
			humanize.IBytes(MaxLiveBytes), humanize.IBytes(uint64(largest.Bytes()))))
	}
}
