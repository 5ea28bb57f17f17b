package fsm

import (
	"google.golang.org/protobuf/proto"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// Stage is a stage's record, which snapshots hold, and indexes derived from it.
type Stage struct {
	*wire.StageRecord
	ID id.Stage

	// live holds each task's attempts that have no outcome yet, oldest first.
	live map[id.Task][]*wire.Attempt
	// required holds the tasks that must run and have no live attempt.
	required TaskSet
	// dormant holds the tasks whose stage output is gone and that have no live
	// attempt. They run again only if another task needs that output.
	dormant TaskSet
	// readable holds the tasks whose winner's output can be read.
	readable TaskSet
	// done holds the tasks that StageRecord.Done counts.
	done TaskSet
	// finished holds the tasks that would not hold up the job's commit.
	finished TaskSet
	// mayRestore holds the tasks whose next attempt looks for a checkpoint.
	mayRestore TaskSet
	// version is the greatest id among its winners. A task runs again only under
	// a new id, so it rises between any two moments at which the stage is readable.
	version id.Attempt
}

// Kind says what the stage's tasks do.
func (s *Stage) Kind() wire.StageKind { return s.Spec.GetKind() }

// Total is the number of its tasks.
func (s *Stage) Total() int { return int(s.Spec.GetTasks()) }

// ReadsStages reports whether its tasks fetch the output of other stages.
func (s *Stage) ReadsStages() bool { return len(s.Spec.GetInputs()) > 0 }

// Status describes the stage to users, leaving out the attempts that are running.
func (s *Stage) Status() *wire.StageStatus {
	return &wire.StageStatus{
		Id: uint32(s.ID), Name: s.Spec.GetName(), Round: s.Spec.GetRound(), Completed: s.Completed, ReadsStages: s.ReadsStages(), ReadsFiles: s.Spec.GetReadsFiles(),
		Total: s.Spec.GetTasks(), Done: s.Done, Attempts: s.Attempts, Stats: proto.CloneOf(s.Stats), Publishes: s.Spec.GetPublishes(),
		Reused: s.Reused, Checkpointed: s.Checkpointed,
	}
}

// Task returns nil for a task that doesn't exist.
func (s *Stage) Task(task id.Task) *wire.TaskRecord {
	if int(task) < len(s.Tasks) {
		return s.Tasks[task]
	}
	return nil
}

// LiveAttempts returns the attempts at one task that are queued or running.
func (s *Stage) LiveAttempts(task id.Task) []*wire.Attempt { return s.live[task] }

// Active reports whether any of its tasks has a live attempt.
func (s *Stage) Active() bool { return len(s.live) > 0 }

// Unassigned counts the tasks that must run and have no live attempt, whether
// or not their input is there yet.
func (s *Stage) Unassigned() int { return s.required.Len() }

// Version returns the greatest id among the winners of the tasks that a read covers.
func (s *Stage) Version(read *wire.StageRead) uint32 {
	if read.GetTasks() == 1 {
		return s.Task(id.Task(read.GetFirstTask())).GetWinner()
	}
	return uint32(s.version)
}

// reindex must follow every change to a task's winner, output or live attempts.
func (s *Stage) reindex(task id.Task) {
	record, idle := s.Tasks[task], len(s.live[task]) == 0
	finished := record.Winner != 0 && record.Output != wire.OutputState_OUTPUT_STATE_PART_LOST
	readable := finished && record.Output == wire.OutputState_OUTPUT_STATE_KEPT
	s.required.set(task, idle && !finished && !s.Void)
	s.dormant.set(task, idle && finished && !readable)
	s.readable.set(task, readable)
	s.done.set(task, finished && record.Output != wire.OutputState_OUTPUT_STATE_LOST)
	s.finished.set(task, finished)
	s.mayRestore.set(task, record.TryCheckpoint)
	s.version = max(s.version, id.Attempt(record.Winner))
	s.Done = uint32(s.done.Len())
	s.Completed = s.Completed || s.done.Len() == s.Total()
}

// setOutput notes what has become of a winner's work. If that is the loss of work
// which is in a checkpoint, the task's next attempt looks there.
func (j *Job) setOutput(stage *Stage, task id.Task, output wire.OutputState) {
	record := stage.Tasks[task]
	if output == wire.OutputState_OUTPUT_STATE_KEPT {
		record.TryCheckpoint = false
	} else if record.Output == wire.OutputState_OUTPUT_STATE_KEPT {
		record.TryCheckpoint = j.Winner(stage, task).GetCheckpoint().GetStored()
	}
	record.Output = output
	stage.reindex(task)
}

// addStage appends a stage that has had no attempt.
func (j *Job) addStage(record *wire.StageRecord) {
	record.Tasks, record.Completed = make([]*wire.TaskRecord, record.Spec.GetTasks()), record.Spec.GetTasks() == 0
	for task := range record.Tasks {
		record.Tasks[task] = &wire.TaskRecord{TryCheckpoint: j.mayReuse(record.Spec)}
	}
	j.JobRecord.Stages = append(j.JobRecord.Stages, record)
	j.indexStage(record)
}

// indexStage builds the indexes of the job's next stage.
func (j *Job) indexStage(record *wire.StageRecord) {
	stage := &Stage{StageRecord: record, ID: id.Stage(len(j.Stages)), live: map[id.Task][]*wire.Attempt{}}
	j.Stages = append(j.Stages, stage)
	j.taskCount += len(record.Tasks)
	for _, output := range record.Outputs {
		j.sizedPartitions += len(output.ExcessBytes)
	}
	for task := range id.Task(len(record.Tasks)) {
		stage.reindex(task)
	}
}
