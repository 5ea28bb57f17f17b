package report

import (
	"io"
	"strings"
	"testing"

	"github.com/raftmr/raftmr/internal/wire"
)

func TestAFailedJobShowsHowToResumeIt(t *testing.T) {
	status := running(1000, func(s *wire.JobStatus) {
		s.Spec.Output, s.Kept = "/my data/out", &wire.KeptWork{Tasks: 5, Bytes: 3 << 20}
		s.Spec.Command = &wire.CommandLine{Dir: "/my data", Words: []string{"raftmr", "each", "--env", "TOKEN=" + Masked, "--", "echo $(date) \x1b"}}
	})
	if resume := newResume(status); resume != nil {
		t.Errorf("a running job has %+v", resume)
	}
	status.State, status.Phase = wire.JobState_JOB_STATE_CANCELLED, wire.Phase_PHASE_DONE
	var s sheet
	s.resume(newResume(status), columnsOf(io.Discard))
	expect(t, s.String(), `
To resume it
  When it ended, the job kept the work of 5 tasks (3.0 MiB). The values shown as … may be secret, so they were not recorded. Fill them in. `+
		"If you have changed the code or a parameter, add `--redo STAGE` to name the first stage that must run again."+`
    cd '/my data' && raftmr each --env 'TOKEN=…' --resume -- $'echo $(date) \x1b'
  To discard the kept work instead:
    raftmr kept '/my data/out' --discard
`)
	if status.Spec.Command = nil; !strings.Contains(newResume(status).Advice, "Submit it again as before") {
		t.Errorf("without its command line it has %+v", newResume(status))
	}
}

func TestAdviceOnResumingFitsTheJob(t *testing.T) {
	const newID, earlierTasks = "new id to `--after`", "Earlier tasks"
	rounds := []*wire.StageStatus{{Done: 2}, {Done: 2}, {Done: 2}}
	for name, c := range map[string]struct {
		state         wire.JobState
		startedMS     int64
		kept          *wire.KeptWork
		says, leftOut string
	}{
		"the job before it failed":      {wire.JobState_JOB_STATE_FAILED, 0, nil, newID, earlierTasks},
		"it was cancelled as it waited": {wire.JobState_JOB_STATE_CANCELLED, 0, nil, "from the beginning", newID},
		"it kept only its last round":   {wire.JobState_JOB_STATE_FAILED, 1, &wire.KeptWork{Tasks: 2}, earlierTasks, newID},
		"it kept every task":            {wire.JobState_JOB_STATE_FAILED, 1, &wire.KeptWork{Tasks: 6}, "6 tasks", earlierTasks},
	} {
		advice := newResume(&wire.JobStatus{
			Spec:  &wire.JobSpec{After: []string{"3f"}, Command: &wire.CommandLine{}},
			State: c.state, Phase: wire.Phase_PHASE_DONE, StartedMs: c.startedMS, Kept: c.kept, Stages: rounds,
		}).Advice
		if !strings.Contains(advice, c.says) || strings.Contains(advice, c.leftOut) {
			t.Errorf("%s, and the advice is: %s", name, advice)
		}
	}
}

func TestSuggestedCommandsGetTheClustersFlags(t *testing.T) {
	const message = "see `raftmr job show 3f`, `raftmr certs DIR`, `raftmr status --cluster a:1` or raftmr status"
	expect(t, NewClusterFlags().Complete(message), message)
	expect(t, NewClusterFlags("--cluster", "b:1", "--certs", "/my $certs").Complete(message),
		strings.Replace(message, "3f", "3f --cluster b:1 --certs '/my $certs'", 1))
}
