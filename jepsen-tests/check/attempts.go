package check

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/jepsen-tests/workload"
)

// durable checks that whatever anyone was told is still in the log: a client
// of its job and its attempts, or a worker of a task to run.
func (r *report) durable(e Evidence) {
	logged := map[string]bool{}
	for _, job := range e.Jobs {
		finals := e.Finals[job.Name]
		if len(finals) > 1 || job.ID != "" && (len(finals) == 0 || id.Job(finals[0].Status.GetSpec().GetId()) != job.ID) {
			r.add(Durable, "job %s was acknowledged as %q, and the cluster has %d of that name", job.Name, job.ID, len(finals))
		}
		for _, final := range finals {
			r.attemptsKept(job, e.Attempts[job.ID], final.Attempts)
			for _, a := range final.Attempts {
				logged[fmt.Sprintln(final.Status.GetSpec().GetId(), a.GetId(), a.GetStageName(), a.GetTask())] = true
			}
		}
	}
	for line := range strings.Lines(e.Journal) {
		if !logged[line] {
			r.add(Durable, "a task began as %q, which the log lacks or another task began as too", strings.TrimSpace(line))
		}
		delete(logged, line)
	}
}

func (r *report) attemptsKept(job *workload.Job, sightings, final []*wire.Attempt) {
	for _, seen := range sightings {
		var now *wire.Attempt
		if int(seen.GetId()) <= len(final) {
			now = final[seen.GetId()-1]
		}
		same := now != nil && taskOf(now) == taskOf(seen) && now.GetWorker() == seen.GetWorker()
		if !same || seen.GetOutcome() != wire.Outcome_OUTCOME_UNSPECIFIED && !proto.Equal(seen, now) {
			r.add(Durable, "job %s showed the attempt {%v}, and now has {%v}", job.Name, seen, now)
			return
		}
	}
}

// oneWinner allows a task another winner only when the last one's work was
// taken back: by the loss of stage output, by a new epoch, or by a commit that
// found its uploads gone.
func (r *report) oneWinner(job *workload.Job, final workload.Final) {
	status := final.Status
	losses, failedCommits := status.GetWorkersLost(), uint32(0)
	for _, a := range final.Attempts {
		if a.GetOutcome() == wire.Outcome_OUTCOME_FETCH_FAILED {
			losses++
		}
		// A job that resumes goes back up its graph from each checkpoint that turns out to be missing.
		if job.Run > 0 && foundNoCheckpoint(a) {
			losses++
		}
		if job.OnS3() && a.GetKind() == wire.StageKind_STAGE_KIND_COMMIT && !won(a) {
			failedCommits++
		}
	}
	allowedWins := func(a *wire.Attempt) uint32 {
		wins := uint32(1)
		if a.GetKind().TakesSlot() {
			wins += failedCommits
		}
		if mayReadStages(status, a) {
			wins += status.GetEpoch()
		}
		if leftStageOutput(a) {
			// After one loss, output may be made and deleted again for each later stage in turn.
			wins += losses * max(1, stagesAfter(final, a.GetStage()))
		}
		return wins
	}
	wins, tasksWon := map[taskKey]uint32{}, map[uint32]uint32{}
	for _, a := range final.Attempts {
		if a.GetOutcome() == wire.Outcome_OUTCOME_UNSPECIFIED && status.GetPhase() == wire.Phase_PHASE_DONE {
			r.add(OneWinner, "job %s is done, and its attempt %d is still live", job.Name, a.GetId())
		}
		if !won(a) {
			continue
		}
		if wins[taskOf(a)]++; wins[taskOf(a)] == 1 {
			tasksWon[a.GetStage()]++
		} else if wins[taskOf(a)] > allowedWins(a) {
			r.add(OneWinner, "%s of job %s was won %d times, last by attempt %d", a.TaskName(), job.Name, wins[taskOf(a)], a.GetId())
		}
	}
	for _, stage := range status.GetStages() {
		if succeeded(status) && tasksWon[stage.GetId()] != stage.GetTotal() {
			r.add(OneWinner, "job %s succeeded with winners for %d of the %d tasks of stage %s", job.Name, tasksWon[stage.GetId()], stage.GetTotal(), stage.GetName())
		}
	}
}

// outcome checks that faults failed no job, and that its client told the truth.
func (r *report) outcome(e Evidence, job *workload.Job, status *wire.JobStatus) {
	if status.GetState() == wire.JobState_JOB_STATE_FAILED && !deservedToFail(e, job, status) {
		r.add(Outcome, "job %s failed: %s", job.Name, status.GetFailure())
	}
	if waited := job.ID != "" && !job.Killed && !job.Detached; waited && (job.Exit == 0) != succeeded(status) {
		r.add(Outcome, "job %s %s, and its client exited with %d:\n%s", job.Name, status.GetState().Word(), job.Exit, job.Stderr)
	}
}

// deservedToFail reports whether the job would have failed so without any fault.
func deservedToFail(e Evidence, job *workload.Job, status *wire.JobStatus) bool {
	says := func(cause string) bool { return strings.Contains(status.GetFailure(), cause) }
	waitedInVain := slices.ContainsFunc(job.After, func(name string) bool { return len(e.Finals[name]) > 0 && !succeeded(e.Finals[name][0].Status) })
	hadRival := slices.ContainsFunc(e.Jobs, func(other *workload.Job) bool { return other.Contender != job.Contender && other.Output == job.Output })
	return job.Kind == workload.Doomed || waitedInVain ||
		hadRival && says("the output already exists") ||
		job.Kind == workload.Oversized && says("scratch") ||
		job.Timeout > 0 && timedOut(status)
}
