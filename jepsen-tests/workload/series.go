package workload

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"time"

	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/jepsen-tests/pipelines"
)

const (
	// s3Pace makes a task costly enough to get a checkpoint on S3, and filePace on a file system.
	s3Pace, filePace = 240 * time.Millisecond, 50 * time.Millisecond
	// A submission that a fault may have stopped is repeated after refusalGap, at most maxRefusals times in a row.
	refusalGap, maxRefusals = 100 * time.Millisecond, 20
)

var resumedKinds = []Kind{Gather, Gather, Gather, Gather, Scatter, Scatter, Copy, Sort, Command}

// Series is one user's runs of a job, all with --resume and --overwrite and for one
// output. The user interrupts most runs, and between two runs may edit the input,
// revise the parameters or damage the checkpoints. A series ends with a run that
// succeeds, or with a failure that neither the user nor a fault explains.
type Series struct {
	Runs []*Run

	w   *Workload
	who string
	rng *rand.Rand
	// next is the job as the next run will have it, and local says where that will be.
	next  Job
	local bool
	// cache is the value of --cache, or "".
	cache string
	// input holds the lines of each input file, by name. edits counts the changes to it.
	input map[string][]string
	edits int
}

// keepResuming goes through one series after another.
func (w *Workload) keepResuming(who string, rng *rand.Rand) {
	for n := 0; w.open.Err() == nil; n++ {
		// How many draws a series makes depends on timing, so it gets a source of its own.
		s := w.newSeries(who, fmt.Sprintf("%s.%d", who, n), rand.New(rand.NewPCG(rng.Uint64(), 0)))
		err := s.play()
		w.mu.Lock()
		w.record.Series, w.trouble = append(w.record.Series, s), cmp.Or(w.trouble, err)
		w.mu.Unlock()
	}
}

func (w *Workload) newSeries(who, name string, rng *rand.Rand) *Series {
	s := &Series{w: w, who: who, rng: rng, local: rng.IntN(2) == 0, input: map[string][]string{}}
	s.next = Job{Name: name, Kind: resumedKinds[rng.IntN(len(resumedKinds))], Output: filepath.Join(w.Outputs(), name), Reducers: 2 + rng.IntN(4), Pace: filePace}
	root := w.config.Dir
	if rng.IntN(3) == 0 {
		root, s.next.Output, s.next.Pace = strings.TrimSuffix(bucketURL, "/"), bucketURL+name, s3Pace
	}
	s.next.Input = &Input{Dir: blob.Join(root, "in/"+name)}
	if rng.IntN(3) == 0 {
		s.cache = blob.Join(root, "caches/"+name)
	}
	if rng.IntN(2) == 0 {
		s.next.Pipeline = &pipelines.All[rng.IntN(len(pipelines.All))]
		s.next.Kind = Kind(s.next.Pipeline.Name)
	} else if s.next.Kind == Copy {
		s.next.Reducers = 0
	}
	return s
}

// play returns an error only for the suite's own trouble.
func (s *Series) play() (err error) {
	for range 2 + s.rng.IntN(3) {
		err = cmp.Or(err, s.addFile())
	}
	successes, refusals := 1, 0
	if s.cache != "" { // A cache shows only from the second success on.
		successes = 3
	}
	for run := new(Run); err == nil && s.w.ctx.Err() == nil; {
		s.start(run)
		last := run
		run = new(Run)
		if last.ID != "" {
			refusals = 0
		}
		switch {
		case last.Exit == 0:
			if successes--; successes == 0 || s.w.open.Err() != nil {
				return nil
			}
			err = s.change(last, run)
		case last.Killed && !last.Local: // The job goes on, and the same command must wait for it.
		case last.Killed || last.Cancelled || last.Timeout > 0 && last.says("--timeout"):
			err = s.change(last, run)
		case last.Revision > 0 && last.Redo == "" && last.says("Add --redo STAGE"):
			run.Redo, run.Changes = last.revisedStage(), last.Changes
		case last.Redo != redoNone && last.says("--redo: no stage"): // The kept work ends before that stage.
			run.Redo, run.Changes = redoNone, last.Changes
		case last.mayHaveMetAFault() && refusals < maxRefusals:
			run.Redo, run.Changes = last.Redo, last.Changes
			refusals++
			time.Sleep(refusalGap)
		default:
			return nil
		}
	}
	return err
}

// change does what the user does between two runs, and notes that in the second.
func (s *Series) change(last, run *Run) error {
	if s.rng.IntN(4) == 0 {
		s.local = !s.local
	}
	// Changes mostly come one at a time, since an edit that makes a task run again hides the others.
	for _, draw := range []int{s.rng.IntN(8), s.rng.IntN(32)} {
		var change string
		var err error
		switch {
		case draw < 2, draw < 7 && last.Exit == 0 && len(run.Changes) == 0:
			change, err = s.editInput()
		case draw < 4:
			s.next.Revision++
			s.next.Pace += time.Millisecond
			change = "revised the parameters"
		case draw < 6:
			change, err = s.damageCheckpoints()
		default:
			continue
		}
		if run.Changes = append(run.Changes, change); err != nil {
			return err
		}
	}
	if len(run.Changes) == 0 && last.Local {
		run.Reusable = s.savedFirstTasks(last.ID)
	}
	return nil
}
