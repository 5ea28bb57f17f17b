package tasktable

import (
	"slices"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// Apply carries out the leader's orders. Repeating an order changes nothing.
func (t *Table) Apply(orders *wire.Orders) {
	for _, ref := range orders.GetDrop() {
		if a := t.attempts[keyOf(ref)]; a != nil {
			t.drop(a)
		}
	}
	for _, deletion := range orders.GetDelete() {
		if j := t.jobs[id.Job(deletion.GetJob())]; j != nil {
			j.delete(id.Stage(deletion.GetStage()), id.Attempt(deletion.GetThroughAttempt()))
		}
	}
	for _, name := range orders.GetForget() {
		t.Forget(id.Job(name))
	}
	for _, spec := range orders.GetJobs() {
		if name := id.Job(spec.GetId()); t.jobs[name] == nil && name.Valid() {
			t.jobs[name] = &job{Job: t.host.OpenJob(spec), outputs: map[id.Stage][]id.Attempt{}}
		}
	}
	for _, assignment := range orders.GetAssign() {
		t.accept(assignment)
	}
	for _, ref := range orders.GetRecall() {
		if a := t.attempts[keyOf(ref)]; a != nil && a.waits() {
			t.refuse(a, wire.Outcome_OUTCOME_RETURNED, "")
		}
	}
	t.fillSlots()
}

// delete discards the output of a stage's attempts, up to and including one.
func (j *job) delete(stage id.Stage, through id.Attempt) {
	var kept []id.Attempt
	for _, attempt := range j.outputs[stage] {
		if attempt > through {
			kept = append(kept, attempt)
		} else {
			j.Discard(attempt)
		}
	}
	if j.outputs[stage] = kept; kept == nil {
		delete(j.outputs, stage)
	}
}

func (t *Table) accept(assignment *wire.Assignment) {
	k := keyOf(assignment)
	if t.attempts[k] != nil {
		return
	}
	a := &Attempt{Assignment: assignment, job: t.jobs[k.job]}
	t.attempts[k] = a
	t.waiting++
	switch {
	case a.job == nil:
		t.refuse(a, wire.Outcome_OUTCOME_SYSTEM_ERROR, "the leader sent a task without its job")
	case !wire.Accepts(t.Paused(), a.GetKind()):
		t.refuse(a, wire.Outcome_OUTCOME_RETURNED, "")
	case a.GetKind().TakesSlot():
		t.queue = append(t.queue, a)
	default:
		t.start(a)
	}
}

// refuse ends a waiting attempt.
func (t *Table) refuse(a *Attempt, outcome wire.Outcome, message string) {
	t.waiting--
	t.end(a, outcome, message)
}

func (t *Table) drop(a *Attempt) {
	if a.waits() {
		t.waiting--
	} else if a.result == nil {
		a.stop()
	}
	a.dropped = true
	delete(t.attempts, keyOf(a))
}

// Forget drops a job's attempts, and closes the job once none of them runs.
func (t *Table) Forget(name id.Job) {
	for _, a := range slices.Concat(t.running, t.queue) {
		if keyOf(a).job == name && !a.dropped {
			t.drop(a)
		}
	}
	// The rest have ended, so the order in which they go makes no difference.
	for k, a := range t.attempts {
		if k.job == name {
			t.drop(a)
		}
	}
	if j := t.jobs[name]; j != nil {
		delete(t.jobs, name)
		if j.forgotten = true; j.users == 0 {
			j.Close()
		}
	}
}

// Disk is the state of the worker's scratch disk.
type Disk struct {
	// Full is a reason to take no tasks, or "" while there is room.
	Full string
	// Scratch is as in wire.Report.
	Scratch []*wire.ScratchUse
}

// Paused says why the worker takes no tasks, or "" if it does.
func (t *Table) Paused() string {
	if t.draining {
		return wire.Draining
	}
	return t.disk.Full
}

// Drain pauses the worker for good.
func (t *Table) Drain() {
	t.draining = true
	t.pauseChanged()
}

// SetDisk pauses or resumes the worker, and reports whether it did either. The
// host calls it about as often as Tick, for as long as the disk answers.
func (t *Table) SetDisk(disk Disk) (changed bool) {
	changed, t.diskSilence = disk.Full != t.disk.Full, 0
	if t.disk = disk; changed {
		t.pauseChanged()
	}
	return changed
}

// pauseChanged gives back every attempt that hasn't started, if the worker is paused.
func (t *Table) pauseChanged() {
	if t.Paused() != "" {
		for _, a := range t.queue {
			if a.waits() {
				t.refuse(a, wire.Outcome_OUTCOME_RETURNED, "")
			}
		}
		t.queue = nil
	}
	t.host.Notify()
}
