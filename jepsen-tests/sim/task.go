package sim

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// An attempt that has to wait tries again after retryMS. A reader gives up on a
// worker that is out of reach after peerPatienceMS.
const (
	retryMS        = 250
	peerPatienceMS = 15_000
)

func success() *wire.Result { return &wire.Result{Outcome: wire.Outcome_OUTCOME_SUCCEEDED} }

// work returns nil while it has to wait for a leader or another worker.
func (e *execution) work() *wire.Result {
	w, job, kind := e.worker.world, e.job, e.attempt.GetKind()
	result := success()
	switch {
	case job.readOnly && e.stage().GetPublishes():
		if w.calm {
			job.firstErrorMS = cmp.Or(job.firstErrorMS, w.nowMS)
			w.require(w.nowMS < job.firstErrorMS+hopelessMS, "liveness: job %s is still retried, although no worker can write its output", job.id)
		}
		return &wire.Result{Outcome: wire.Outcome_OUTCOME_SYSTEM_ERROR, Persistent: true, Message: "read-only file system"}
	case !w.gentle && w.unlucky(200):
		return &wire.Result{Outcome: wire.Outcome_OUTCOME_DECLINED, Message: "forbidden for a moment"}
	case kind.RunsJobCode():
		result = e.runJobCode()
	case kind == wire.StageKind_STAGE_KIND_COMMIT:
		result = e.runCommit()
	case kind == wire.StageKind_STAGE_KIND_SETTLE:
		job.fenced, result.Published = true, job.published != nil
	case kind == wire.StageKind_STAGE_KIND_CLEANUP:
		job.fenced = true
		w.require(e.attempt.GetPublished() == (job.published != nil), "atomic: job %s is cleaned up as published %t, which is wrong", job.id, e.attempt.GetPublished())
	}
	// Whatever it has done, it may seem to have failed.
	if result != nil && !w.gentle && w.unlucky(40) {
		return &wire.Result{Outcome: pick(w, []wire.Outcome{wire.Outcome_OUTCOME_SYSTEM_ERROR, wire.Outcome_OUTCOME_USER_ERROR}), Message: "bad luck"}
	}
	return result
}

// runJobCode is a planning or compute task.
func (e *execution) runJobCode() *wire.Result {
	k, job, attempt, stage := e.worker, e.job, e.attempt, e.stage()
	read, restored, result := e.restoreOrFetch()
	if result.GetOutcome() != wire.Outcome_OUTCOME_SUCCEEDED {
		return result
	}
	if stage == nil {
		previous := job.plans[attempt.GetPlan().GetAttempt()]
		k.world.require(int(attempt.GetStageNumber()) == len(previous.stages), "oracle: a planning task of job %s is told of %d stages, and not of %d", job.id, attempt.GetStageNumber(), len(previous.stages))
		job.plans[attempt.GetAttempt()] = job.makePlan(previous, read)
		result.Plan = job.plans[attempt.GetAttempt()].summary()
		return result
	}
	if job.doomed && attempt.GetStage() == 1 && attempt.GetTask() == 0 {
		return &wire.Result{Outcome: wire.Outcome_OUTCOME_USER_ERROR, Message: "doomed"}
	}
	if restored == nil {
		job.salts[attempt.GetAttempt()] = e.drawSalt()
		result.Checkpoint = e.saveCheckpoint(read, job.salts[attempt.GetAttempt()])
	} else {
		job.salts[attempt.GetAttempt()] = restored.salt
		result.Checkpoint = &wire.Checkpoint{Restored: true, Stored: restored.stored, WorkMs: job.paceMS}
		k.world.Seen[fmt.Sprintf("restored, with output %t", restored.stored)]++
	}
	value, digest := taskOutput(stage, attempt.GetTask(), read, job.salts[attempt.GetAttempt()])
	if result.Stats, result.Digest = (&wire.Stats{Counters: counters(value)}), digest; stage.GetPublishes() {
		job.parts[attempt.GetAttempt()] = value
	}
	if result.LeftOutput() {
		e.outputs[attempt.GetAttempt()] = !k.has(rottenDisk)
		k.usedBytes += job.mapBytes
		k.checkDisk()
	}
	return result
}

func (e *execution) drawSalt() uint64 {
	if e.job.random && e.attempt.GetPosition()%2 == 0 {
		return e.worker.world.rng.Uint64N(16)
	}
	return 0
}

// restoreOrFetch is like fetch, but first looks for a checkpoint if the leader says to.
func (e *execution) restoreOrFetch() (read uint64, restored *checkpoint, result *wire.Result) {
	if e.attempt.GetTryCheckpoint() && !e.looked {
		if read, result = e.readDigests(); result.GetOutcome() != wire.Outcome_OUTCOME_SUCCEEDED {
			return 0, nil, result
		}
		if found, ok := e.findCheckpoint(read); ok {
			return read, &found, result
		}
		if e.looked = true; e.attempt.GetInputGone() {
			return 0, nil, &wire.Result{Outcome: wire.Outcome_OUTCOME_NO_CHECKPOINT}
		}
	}
	read, result = e.fetch()
	return read, nil, result
}

// fetch returns a hash of the attempt's input, with a success. It returns any
// other result if the input can't be had, and none while it has to wait.
func (e *execution) fetch() (read uint64, result *wire.Result) {
	logged, failure := e.worker.ask(e.job), &wire.Result{Outcome: wire.Outcome_OUTCOME_FETCH_FAILED}
	outdated := false
	for _, input := range e.attempt.GetReads() {
		current, readable := listWinners(logged, &wire.ListWinnersRequest{Read: input})
		key := [3]uint32{input.GetStage(), input.GetFirstTask(), input.GetTasks()}
		if e.winners[key].version < input.GetVersion() {
			if logged == nil {
				return 0, nil
			}
			if !readable || current.version < input.GetVersion() {
				return 0, failure
			}
			e.winners[key] = current
		}
		outdated = outdated || logged != nil && (!readable || current.version > e.winners[key].version)
		for _, source := range e.winners[key].attempts {
			host := e.worker.reach(source.GetWorker())
			switch {
			case len(source.GetDigest()) == 0:
			case host == nil && !slices.Contains(failure.Unreachable, source.GetWorker()):
				failure.Unreachable = append(failure.Unreachable, source.GetWorker())
			case host == nil:
			case host.kept(e.job.id) == nil || !host.kept(e.job.id).outputs[source.GetId()]:
				// Damage shows one task at a time.
				return 0, &wire.Result{Outcome: wire.Outcome_OUTCOME_FETCH_FAILED, Missing: []uint32{source.GetId()}}
			}
			read = mixRead(read, source.GetDigest(), input.GetFirstPartition(), input.GetPartitions())
		}
	}
	switch {
	case len(failure.Unreachable) == 0:
		return read, success()
	case outdated:
		return 0, &wire.Result{Outcome: wire.Outcome_OUTCOME_FETCH_FAILED}
	}
	waitedMS := map[string]int64{}
	for _, host := range failure.Unreachable {
		waitedMS[host] = e.waitedMS[host] + retryMS
	}
	e.waitedMS = waitedMS
	if failure.Unreachable = slices.DeleteFunc(failure.Unreachable, func(host string) bool { return waitedMS[host] < peerPatienceMS }); len(failure.Unreachable) == 0 {
		return 0, nil
	}
	return 0, failure
}

// reach returns a worker if this one can fetch from it now.
func (k *worker) reach(name string) *worker {
	w := k.world
	at := slices.IndexFunc(w.workers, func(host *worker) bool { return host.info.GetId() == name })
	if at < 0 {
		return nil
	}
	if host := w.workers[at]; host == k || (!k.has(walled) && !host.has(walled) && w.nowMS >= max(k.aloneMS, host.aloneMS, host.frozenMS)) {
		return host
	}
	return nil
}

func (e *execution) runCommit() *wire.Result {
	k, job, logged := e.worker, e.job, e.worker.ask(e.job)
	switch {
	case logged == nil:
		return nil
	case job.published != nil:
		return success()
	}
	var parts []*wire.Attempt
	for _, read := range e.attempt.GetReads() {
		list, ok := listWinners(logged, &wire.ListWinnersRequest{Read: read, Parts: true})
		if !ok || list.version != read.GetVersion() {
			return &wire.Result{Outcome: wire.Outcome_OUTCOME_SYSTEM_ERROR}
		}
		parts = append(parts, list.attempts...)
	}
	if !k.world.gentle && k.world.unlucky(10) {
		k.world.Seen["part expired"]++
		delete(job.parts, pick(k.world, parts).GetId())
	}
	gone := func() (attempts []uint32) {
		for _, part := range parts {
			if _, there := job.parts[part.GetId()]; !there {
				attempts = append(attempts, part.GetId())
			}
		}
		return attempts
	}
	if missing := gone(); missing != nil {
		return &wire.Result{Outcome: wire.Outcome_OUTCOME_FETCH_FAILED, Missing: missing}
	}
	// The rename may come long after the list of winners.
	publish := func() {
		if !job.fenced && job.published == nil && gone() == nil {
			for _, part := range parts {
				job.published = append(job.published, job.parts[part.GetId()])
			}
		}
	}
	if !k.world.gentle && k.world.unlucky(10) {
		k.after(k.world.latency()*10, publish)
		job.mayFail = true
		return &wire.Result{Outcome: wire.Outcome_OUTCOME_FATAL, Message: "storage gave no clear answer"}
	}
	if publish(); job.published == nil {
		return &wire.Result{Outcome: wire.Outcome_OUTCOME_SYSTEM_ERROR}
	}
	return success()
}

// ask returns the job as this worker's leader has it, which may be deposed.
func (k *worker) ask(job *job) *fsm.Job {
	if k.link == nil || k.link.broken {
		return nil
	}
	return k.link.leader.state.Job(job.id)
}

// winnerList is the model of a wire.WinnerList.
type winnerList struct {
	attempts []*wire.Attempt
	version  uint32
}

// listWinners is the leader's answer to a worker. It takes a nil job.
func listWinners(job *fsm.Job, request *wire.ListWinnersRequest) (list winnerList, ok bool) {
	if job == nil || !job.HasWinners(request) {
		return list, false
	}
	read := request.GetRead()
	stage := job.Stage(id.Stage(read.GetStage()))
	for task := range read.GetTasks() {
		list.attempts = append(list.attempts, job.Winner(stage, id.Task(read.GetFirstTask()+task)))
	}
	list.version = stage.Version(read)
	return list, true
}
