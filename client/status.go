package client

import (
	"time"

	coordinators "github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/internal/clientwire"
	"github.com/raftmr/raftmr/internal/wire"
)

// State says where a job is in its life.
type State string

// A job is Waiting until the jobs of its Spec.After have succeeded.
const (
	Waiting   State = "waiting"
	Running   State = "running"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)

// Ended reports whether the job's outcome is known.
func (s State) Ended() bool { return s == Succeeded || s == Failed || s == Cancelled }

// Status is a job at one moment.
type Status struct {
	ID, Name string
	State    State
	// Output is an absolute path or an s3:// address.
	Output string
	// Submitted, Started and Ended are by the leader's clock, and zero until they happen.
	Submitted, Started, Ended time.Time
	// Stages is empty until the job has been planned. A map-only job has one stage,
	// and a loop counts as one.
	Stages []Stage
	// Counters holds the job's own counters, by "group.name".
	Counters map[string]int64
	// Notes are lines for the user, such as the files that were skipped.
	Notes []string
	// WaitingFor is a sentence that says why the job doesn't advance, if it doesn't.
	WaitingFor string
	// Failure says why the job failed.
	Failure string

	// KeptTasks and KeptBytes describe the work that a job which has failed or been
	// cancelled has left for Spec.Resume.
	KeptTasks int
	KeptBytes int64

	// Adopted is set by Submit when, under Spec.SkipIfDone or Spec.Resume, the job is
	// one that was already writing the output.
	Adopted bool
	// CleanupErr is set by Wait when the staging folder beside the output could
	// not be removed. The job's outcome stands.
	CleanupErr error

	wire *wire.JobStatus
}

// Stage is the progress of one stage of a job, or of all the rounds of a loop.
type Stage struct {
	Name string
	// Total and Done count tasks. Attempts counts the attempts at them that have started.
	Total, Done, Attempts int
	// Reused counts the tasks whose results came from an earlier run or a cache.
	Reused int
	// These add up what the tasks that are done have read and written.
	RecordsIn, BytesIn, RecordsOut, BytesOut int64
	// Round is the round that a loop has got to, or ended in. It counts from 1 to
	// at most MaxRounds. Both are 0 for a stage.
	Round, MaxRounds int
}

func newStatus(job *wire.JobStatus) Status {
	if job == nil {
		return Status{}
	}
	status := Status{
		ID: job.GetSpec().GetId(), Name: job.GetSpec().GetName(), State: State(job.GetState().Word()), Output: job.GetSpec().GetOutput(),
		Submitted: instant(job.GetSubmittedMs()), Started: instant(job.GetStartedMs()), Ended: instant(job.GetEndedMs()),
		Counters: job.GetCounters(), Notes: job.GetNotes(), WaitingFor: job.GetWaiting(), Failure: job.GetFailure(),
		KeptTasks: int(job.GetKept().GetTasks()), KeptBytes: job.GetKept().GetBytes(), wire: job,
	}
	for _, stage := range job.Outline() {
		stats := stage.GetStats()
		status.Stages = append(status.Stages, Stage{
			Name: stage.GetName(), Total: int(stage.GetTotal()), Done: int(stage.GetDone()), Attempts: int(stage.GetAttempts()), Reused: int(stage.GetReused()),
			RecordsIn: stats.GetRecordsIn(), BytesIn: stats.GetBytesIn(), RecordsOut: stats.GetRecordsOut(), BytesOut: stats.GetBytesOut(),
			Round: int(stage.GetRound().GetNumber()), MaxRounds: int(stage.GetRound().GetLimit()),
		})
	}
	return status
}

// addNotes adds the client's own notes to the cluster's.
func (s *Status) addNotes(notes ...string) {
	s.wire.Notes = append(s.wire.Notes, notes...)
	s.Notes = s.wire.Notes
}

func instant(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms)
}

func init() {
	clientwire.Status = func(status any) *wire.JobStatus { return status.(Status).wire }
	clientwire.Connection = func(client any) *coordinators.Client {
		c := client.(*Client)
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.connection.Client
	}
}
