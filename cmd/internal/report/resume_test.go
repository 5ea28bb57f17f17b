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
  The job kept the work of 5 tasks (3.0 MiB). The values shown as … may be secret, so they were not recorded. Fill them in. `+
		"If you have changed the code or a parameter, add `--redo STAGE` to name the first stage that must run again."+`
    cd '/my data' && raftmr each --env 'TOKEN=…' --resume -- $'echo $(date) \x1b'
  To discard the kept work instead:
    raftmr kept '/my data/out' --discard
`)
	if status.Spec.Command = nil; !strings.Contains(newResume(status).Advice, "Submit it again as before") {
		t.Errorf("without its command line it has %+v", newResume(status))
	}
}

func TestSuggestedCommandsGetTheClustersFlags(t *testing.T) {
	const message = "see `raftmr job show 3f`, `raftmr certs DIR`, `raftmr status --cluster a:1` or raftmr status"
	expect(t, NewClusterFlags().Complete(message), message)
	expect(t, NewClusterFlags("--cluster", "b:1", "--certs", "/my $certs").Complete(message),
		strings.Replace(message, "3f", "3f --cluster b:1 --certs '/my $certs'", 1))
}
