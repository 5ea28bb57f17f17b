package workload

import (
	"bufio"
	"bytes"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

var acknowledgement = regexp.MustCompile(`^Job ([0-9a-f]{16}) runs `)

// keepSubmitting runs one job after another, and sometimes two for one output.
func (w *Workload) keepSubmitting(who string, rng *rand.Rand) {
	for n := 0; w.open.Err() == nil; n++ {
		output := filepath.Join(w.Outputs(), fmt.Sprintf("%s.%d", who, n))
		if rng.IntN(4) == 0 {
			output = bucketURL + filepath.Base(output)
		}
		var rival sync.WaitGroup
		if rng.IntN(6) == 0 {
			job, delay := w.newJob(rng, output, 1), time.Duration(rng.IntN(300))*time.Millisecond
			rival.Go(func() {
				time.Sleep(delay)
				w.run(who+"-rival", job)
			})
		}
		w.run(who, w.newJob(rng, output, 0))
		rival.Wait()
	}
}

// SubmitOversized starts a job whose map output is larger than four small disks.
// Call it before Drain.
func (w *Workload) SubmitOversized() {
	job := &Job{Name: "oversized", Kind: Oversized, Input: w.inputs[len(w.inputs)-1], Output: filepath.Join(w.Outputs(), "oversized"), Reducers: 2}
	w.submitting.Go(func() { w.run(job.Name, job) })
}

func (w *Workload) run(who string, job *Job) {
	w.mu.Lock()
	w.record.Jobs = append(w.record.Jobs, job)
	w.mu.Unlock()
	op := w.begin(who, Submit, job)
	err := w.runClient(job, w.rig.Command(w.ctx, w.arguments(job)...), func(name id.Job) {
		w.end(op, OK)
		w.mu.Lock()
		defer w.mu.Unlock()
		job.ID, w.acknowledged = name, append(w.acknowledged, job)
	})
	if err != nil {
		job.Stderr += err.Error()
	}
	succeeded := err == nil
	switch {
	case job.ID == "" && strings.Contains(job.Stderr, "is writing"):
		w.end(op, Conflict)
	case job.ID == "" && strings.Contains(job.Stderr, "already exists"): // so nothing was sent
	case job.ID == "":
		w.end(op, Unknown)
	case job.Detached:
		status := w.call(who, Read, job, func() (*wire.JobStatus, error) { return w.rig.Client.Wait(w.ctx, job.ID, nil) })
		succeeded = status.GetState() == wire.JobState_JOB_STATE_SUCCEEDED
	}
	if succeeded && job.Run == 0 { // The next run of a series replaces the output.
		w.noteSuccess(job)
	}
}

// runClient runs `raftmr run`, and calls acknowledged as soon as it names the job.
func (w *Workload) runClient(job *Job, cmd *exec.Cmd, acknowledged func(id.Job)) error {
	job.Exit, job.stdout = -1, &bytes.Buffer{}
	cmd.Stdout = job.stdout
	stderr, err := cmd.StderrPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	w.mu.Lock()
	w.clients[job] = cmd.Process
	w.mu.Unlock()
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if match := acknowledgement.FindStringSubmatch(lines.Text()); match != nil {
			acknowledged(id.Job(match[1]))
		}
		job.Stderr += lines.Text() + "\n"
	}
	err = cmd.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.clients, job)
	job.Exit = cmd.ProcessState.ExitCode()
	return err
}

// KillClient sends SIGKILL to a `raftmr run`, one that is still submitting if
// early is set. It reports false if there is none. A series kills its own.
func (w *Workload) KillClient(early bool) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for job, process := range w.clients {
		if job.Run == 0 && !job.Killed && (!early || job.ID == "") {
			job.Killed = process.Kill() == nil
			return job.Killed
		}
	}
	return false
}
