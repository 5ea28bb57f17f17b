package wire

// phaseWords has "plan" for a running job, which is waiting for its next plan if
// it has no current stage.
var phaseWords = map[Phase]string{
	Phase_PHASE_WAITING: "plan", Phase_PHASE_PLANNING: "plan", Phase_PHASE_RUNNING: "plan", Phase_PHASE_COMMITTING: "commit",
	Phase_PHASE_SETTLING: "settle", Phase_PHASE_CLEANING_UP: "cleanup", Phase_PHASE_DONE: "done",
}

// Step is what people and scripts see as a job's phase: the name of the stage or
// loop that it has got to, or else "plan", "commit", "settle", "cleanup" or "done".
func (s *JobStatus) Step() string {
	if stage := s.CurrentStage(); stage != nil {
		return stage.GetName()
	}
	return phaseWords[s.GetPhase()]
}

// CurrentStage returns the first entry in a running job's Outline that has never
// been complete, or else the first that is not complete now. It may be nil.
func (s *JobStatus) CurrentStage() (again *StageStatus) {
	if s.GetPhase() != Phase_PHASE_RUNNING {
		return nil
	}
	for _, stage := range s.Outline() {
		if !stage.GetCompleted() {
			return stage
		}
		if again == nil && stage.GetDone() < stage.GetTotal() {
			again = stage
		}
	}
	return again
}

// IsSimple reports whether the job is a map and perhaps a reduce, or has no stages yet.
func (s *JobStatus) IsSimple() bool {
	for i, stage := range s.GetStages() {
		if i > 1 || stage.GetName() != [...]string{"map", "reduce"}[i] {
			return false
		}
	}
	return true
}

// Maps adds up the stages that read no other stage. A simple job has one.
func (s *JobStatus) Maps() *StageStatus { return s.sum(false) }

// Reduces adds up the stages that read other stages. A simple job has one or none.
func (s *JobStatus) Reduces() *StageStatus { return s.sum(true) }

func (s *JobStatus) sum(readsStages bool) *StageStatus {
	var stages []*StageStatus
	for _, stage := range s.GetStages() {
		if stage.GetReadsStages() == readsStages {
			stages = append(stages, stage)
		}
	}
	return Sum(stages)
}

// Sum adds up stages. The result has no id, name or round.
func Sum(stages []*StageStatus) *StageStatus {
	sum := &StageStatus{Completed: true, Stats: &Stats{}}
	for _, stage := range stages {
		sum.Total, sum.Done, sum.Attempts, sum.Running = sum.Total+stage.Total, sum.Done+stage.Done, sum.Attempts+stage.Attempts, sum.Running+stage.Running
		sum.Completed, sum.ReadsStages, sum.ReadsFiles = sum.Completed && stage.Completed, sum.ReadsStages || stage.ReadsStages, sum.ReadsFiles || stage.ReadsFiles
		sum.Reused, sum.Checkpointed = sum.Reused+stage.Reused, sum.Checkpointed+stage.Checkpointed
		sum.Fraction += stage.Fraction * float64(stage.Total)
		sum.Stats.Add(stage.GetStats(), +1)
	}
	sum.Fraction /= float64(max(1, sum.Total))
	return sum
}

// Add adds the numbers of other stats, times a sign. It leaves counters, keys and notes alone.
func (s *Stats) Add(other *Stats, sign int64) {
	s.RecordsIn += sign * other.GetRecordsIn()
	s.BytesIn += sign * other.GetBytesIn()
	s.RecordsOut += sign * other.GetRecordsOut()
	s.BytesOut += sign * other.GetBytesOut()
	s.Spills += sign * other.GetSpills()
	s.SpilledBytes += sign * other.GetSpilledBytes()
	s.SizeBytes += sign * other.GetSizeBytes()
}
