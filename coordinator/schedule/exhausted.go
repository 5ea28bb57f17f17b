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
	// map output before a job fails. It lets deletions that are under way finish.
	overfilledPatienceMS = 10_000
	// MaxLiveBytes bounds the records of unfinished jobs, which every coordinator
	// keeps in memory. It is twice what the largest job allowed can need.
	MaxLiveBytes = 1 << 30
)

// relieveFullDisks fails the job with the most map output when such output has
// filled every worker's disk. No task could start again otherwise, in any job.
func (r *round) relieveFullDisks() {
	held := r.scratchOfStoppedJobs()
	if len(held) == 0 {
		r.overfilledMS = 0
		return
	}
	if r.overfilledMS = cmp.Or(r.overfilledMS, r.nowMS); r.within(r.overfilledMS, overfilledPatienceMS) {
		return
	}
	largest := slices.MaxFunc(r.state.LiveJobs(), func(a, b *fsm.Job) int { return cmp.Compare(held[a], held[b]) })
	maps, bytes := largest.Tally(wire.Phase_PHASE_MAP), uint64(held[largest])
	needed := bytes / uint64(max(1, maps.GetDone())) * uint64(maps.GetTotal())
	r.fail(largest, fmt.Sprintf("it ran out of scratch space: %d of its %d maps left %s on the workers, and every worker's disk is now full. "+
		"It needs about %s for its map output, and more if its reducers spill.\n%s",
		maps.GetDone(), maps.GetTotal(), humanize.IBytes(bytes), humanize.IBytes(max(bytes, needed)), wire.ScratchAdvice))
}

// scratchOfStoppedJobs returns the bytes that each job holds on the disks that
// jobs have filled. It returns nothing while a sound worker has room, or while
// one of those jobs may yet end and free its share.
func (r *round) scratchOfStoppedJobs() map[*fsm.Job]int64 {
	if slices.ContainsFunc(r.seats, func(s *seat) bool { return s.Paused == "" && !s.Stuck && !s.Unresponsive }) {
		return nil
	}
	held := map[*fsm.Job]int64{}
	for _, s := range r.seats {
		for _, use := range s.Scratch {
			job := r.state.Job(id.Job(use.GetJob()))
			if job == nil || !job.GetPhase().TakesSlot() || r.advances(job) {
				return nil
			}
			held[job] += use.GetBytes()
		}
	}
	return held
}

// advances reports whether the job has an attempt that runs and is not stalled.
func (r *round) advances(job *fsm.Job) bool {
	for attempt := range job.Live {
		if attempt.GetStartedMs() != 0 && !slices.Contains(r.stalled[job], attempt) {
			return true
		}
	}
	return false
}

// boundState fails the largest unfinished job when all of them together have
// outgrown MaxLiveBytes.
func (r *round) boundState() {
	var largest *fsm.Job
	total := 0
	for _, job := range r.state.LiveJobs() {
		// A job that has got to its commit grows no more, and is about to go.
		if job.GetPhase() >= wire.Phase_PHASE_COMMIT {
			continue
		}
		if total += job.Bytes(); largest == nil || job.Bytes() > largest.Bytes() {
			largest = job
		}
	}
	if total > MaxLiveBytes {
		r.fail(largest, fmt.Sprintf("the records of the cluster's unfinished jobs passed their limit of %s, and this job's %s were the most; raise --split-size, or run fewer large jobs at once",
			humanize.IBytes(MaxLiveBytes), humanize.IBytes(uint64(largest.Bytes()))))
	}
}
