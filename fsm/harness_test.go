package fsm_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

const (
	plan    = wire.Phase_PHASE_PLAN
	mapping = wire.Phase_PHASE_MAP
	reduce  = wire.Phase_PHASE_REDUCE
	commit  = wire.Phase_PHASE_COMMIT
	settle  = wire.Phase_PHASE_SETTLE
	cleanup = wire.Phase_PHASE_CLEANUP
	done    = wire.Phase_PHASE_DONE

	waiting   = wire.JobState_JOB_STATE_WAITING
	running   = wire.JobState_JOB_STATE_RUNNING
	succeeded = wire.JobState_JOB_STATE_SUCCEEDED
	failed    = wire.JobState_JOB_STATE_FAILED
	cancelled = wire.JobState_JOB_STATE_CANCELLED
)

// log applies each command to two replicas. One is rebuilt from its snapshot
// before every entry, so each test also shows that snapshots lose nothing.
type log struct {
	*testing.T
	state, restored *fsm.State
}

func newLog(t *testing.T) *log {
	l := &log{T: t, state: fsm.New(), restored: fsm.New()}
	l.apply(lead("first"))
	l.apply(join("a"))
	l.apply(join("b"))
	return l
}

func (l *log) apply(command *wire.Command) fsm.Effects {
	l.Helper()
	var err error
	if l.restored, err = fsm.Restore(l.snapshot(l.restored)); err != nil {
		l.Fatal(err)
	}
	index := l.state.Index() + 1
	entry := &wire.Entry{Format: fsm.Format, NowMs: int64(index) * 10, Commands: []*wire.Command{command}}
	effects, err := l.state.Apply(index, entry)
	if err != nil {
		l.Fatal(err)
	}
	if _, err := l.restored.Apply(index, entry); err != nil {
		l.Fatal(err)
	}
	if !bytes.Equal(l.snapshot(l.state), l.snapshot(l.restored)) {
		l.Fatalf("after %v, a replica restored from a snapshot differs", command)
	}
	return effects
}

func (l *log) snapshot(state *fsm.State) []byte {
	encoded, err := state.Snapshot()
	if err != nil {
		l.Fatal(err)
	}
	return encoded
}

func lead(cluster string) *wire.Command {
	return &wire.Command{Kind: &wire.Command_Lead{Lead: &wire.Lead{Cluster: cluster}}}
}

func join(worker string) *wire.Command {
	return &wire.Command{Kind: &wire.Command_Join{Join: &wire.WorkerInfo{Id: worker, Slots: 1}}}
}

func lose(worker string) *wire.Command {
	return &wire.Command{Kind: &wire.Command_LoseWorker{LoseWorker: worker}}
}

func submit(job, output, after string) *wire.Command {
	return &wire.Command{Kind: &wire.Command_Submit{Submit: &wire.JobSpec{Id: job, Output: output, After: strings.Fields(after), MaxMapAttempts: 2, MaxReduceAttempts: 2}}}
}

func cancel(job string) *wire.Command {
	return &wire.Command{Kind: &wire.Command_EndJob{EndJob: &wire.EndJob{Job: job, State: cancelled}}}
}

// job drives one job in a log.
type job struct {
	*log
	*fsm.Job
}

func (l *log) submit(name, after string) job {
	l.Helper()
	if refusal := l.apply(submit(name, "/out/"+name, after)).Refusals[0]; refusal != nil {
		l.Fatal(refusal)
	}
	return job{l, l.state.Job(id.Job(name))}
}

func (l *log) planned(name string, maps, reduces uint32) job {
	j := l.submit(name, "")
	j.run(plan, 0, "a", &wire.Result{Plan: &wire.PlanSummary{Maps: maps, Reduces: reduces}})
	return j
}

// assign returns the new attempt's id, or 0 if the command was ignored.
func (j job) assign(phase wire.Phase, task uint32, worker string, backup bool) uint32 {
	effects := j.apply(&wire.Command{Kind: &wire.Command_Assign{Assign: &wire.Assign{Job: string(j.ID()), Phase: phase, Task: task, Worker: worker, Backup: backup}}})
	if len(effects.Assigned) == 0 {
		return 0
	}
	return effects.Assigned[0].Attempt.GetId()
}

// finish reports a result, a success unless it says otherwise.
func (j job) finish(attempt uint32, result *wire.Result) {
	result.Job, result.Attempt = string(j.ID()), attempt
	result.Outcome = max(result.GetOutcome(), wire.Outcome_OUTCOME_SUCCEEDED)
	j.apply(&wire.Command{Kind: &wire.Command_Finish{Finish: result}})
}

func (j job) run(phase wire.Phase, task uint32, worker string, result *wire.Result) uint32 {
	j.Helper()
	attempt := j.assign(phase, task, worker, false)
	if attempt == 0 {
		j.Fatalf("%s %d could not be assigned in phase %s", phase.Word(), task, j.Phase.Word())
	}
	j.finish(attempt, result)
	return attempt
}

func (j job) want(state wire.JobState, phase wire.Phase) {
	j.Helper()
	if j.State != state || j.Phase != phase {
		j.Fatalf("job %s is %s in %s, want %s in %s", j.ID(), j.State.Word(), j.Phase.Word(), state.Word(), phase.Word())
	}
}

func (j job) wantRunnable(phase wire.Phase, tasks ...id.Task) {
	j.Helper()
	var got []id.Task
	if runnable, ok := j.Runnable(); ok && runnable == phase {
		got = slices.Collect(j.Pending(phase))
	}
	if !slices.Equal(got, tasks) {
		j.Fatalf("runnable %s tasks are %v, want %v", phase.Word(), got, tasks)
	}
}

func (j job) wantCounter(name string, want int64) {
	j.Helper()
	if got := j.Counters[name]; got != want {
		j.Fatalf("counter %s is %d, want %d", name, got, want)
	}
}

func counted(digest, counter string, n int64) *wire.Result {
	return &wire.Result{Digest: []byte(digest), Stats: &wire.Stats{Counters: map[string]int64{counter: n}}}
}

func ended(outcome wire.Outcome, message string) *wire.Result {
	return &wire.Result{Outcome: outcome, Message: message}
}
