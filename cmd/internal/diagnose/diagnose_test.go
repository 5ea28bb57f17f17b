package diagnose

import (
	"strings"
	"testing"

	"github.com/raftmr/raftmr/internal/wire"
)

// caused are jobs that have one cause of slowness. Their finding must have each
// phrase, or lack it if it starts with "!".
var caused = map[string]struct {
	tell    func(*story)
	kind    Kind
	phrases []string
}{
	"one hot key":                {func(s *story) { s.skewed(90) }, Skew, []string{"Partition 3", "100 MiB", "2.0 MiB", `key, "the\x1b"`, "90%", "--combiner"}},
	"many keys in one partition": {func(s *story) { s.skewed(1) }, Skew, []string{"--reducers", "!%", "!combiner"}},
	"a hot key and one reducer":  {func(s *story) { hot(s.reduces(1, 9000, 100*mib), "a", 99*mib) }, Skew, []string{`"a"`, "99%"}},
	"a hot partition whose reducer still runs": {func(s *story) { s.skewed(90).Outcome = wire.Outcome_OUTCOME_UNSPECIFIED },
		Skew, []string{"Partition 3", "100 MiB", "!took", "!%"}},
	"a hot partition whose reducer stopped reading": {func(s *story) {
		change(s.skewed(1), func(stats *wire.Stats) { stats.BytesIn = mib })
	}, Skew, []string{"Partition 3", "100 MiB", "!%", "!--reducers"}},
	"a hot group":                    {func(s *story) { s.skewed(90); s.shuffle.Grouped = true }, Skew, []string{`group, "the`, "--partition-fields", "!combiner"}},
	"a hot key despite a combiner":   {func(s *story) { s.skewed(90); s.shuffle.Combined = true }, Skew, []string{"several keys", "!combiner"}},
	"a lopsided partitioner":         {func(s *story) { s.skewed(1); s.shuffle.CustomPartitioner = true }, Skew, []string{"own Partition function", "!--reducers"}},
	"a hot key in a Go job":          {func(s *story) { s.skewed(90); s.job.Spec.CodeSha256 = []byte{1} }, Skew, []string{"Combine function", "!--combiner"}},
	"a hot key in a built-in job":    {func(s *story) { s.skewed(90); s.job.Spec.Program = "sort" }, Skew, []string{"filter", "!combiner"}},
	"many keys in a streaming job":   {func(s *story) { s.skewed(1); s.shuffle.CustomPartitioner = true; s.command("raftmr", "streaming") }, Skew, []string{"-numReduceTasks", "!--reducers"}},
	"a hot key in a pipeline":        {func(s *story) { s.pipeline(); s.skewed(90) }, Skew, []string{"Task 3 of the stage Join a.go:2 in round 7 has a partition of 100 MiB", "One key is 90%"}},
	"a lone reducer":                 {func(s *story) { hot(s.reduces(1, 9000, 100*mib), "a", 9) }, OneReducer, []string{"9.0s", "--reducers"}},
	"a pipeline's stage of one task": {func(s *story) { s.pipeline(); s.reduces(1, 9000, 100*mib) }, OneReducer, []string{"The only task of the stage Join"}},
	"one gzip file":                  {func(s *story) { s.cantSplit(); s.maps(1, "w1", 20_000, 900*mib) }, Unsplit, []string{"Map 0", "900 MiB", "can't be split"}},
	"a large file among small ones":  {func(s *story) { s.maps(50, "w1", 100, 1000); s.maps(1, "w2", 20_000, 900*mib) }, Unsplit, []string{"Map 50", "--no-split"}},
	"a large file in a pipeline's stage that also reads a broadcast": {func(s *story) {
		s.pipeline()
		s.job.Stages[mapStage].ReadsStages = true
		s.maps(3, "w1", 100, mib)
		s.maps(1, "w1", 9000, 100*mib)
	}, Unsplit, []string{"Task 3 of the stage Read a.go:1 read 100 MiB"}},
	"a slow worker": {func(s *story) { s.maps(20, "w1", 500, 64*mib); s.maps(3, "w2", 4000, 64*mib) }, SlowWorker, []string{"Worker w2", "3 map tasks", "8.0 times", "--slots"}},
	"a slow worker in a pipeline": {func(s *story) { s.pipeline(); s.maps(8, "w1", 1000, 10*mib); s.maps(2, "w2", 9000, 10*mib) },
		SlowWorker, []string{"its 2 tasks of the stage Read a.go:1"}},
	"a worker that backups outran":  {func(s *story) { s.outrun(12_000, 500); s.outrun(12_000, 500) }, SlowWorker, []string{"Worker w2", "24.0s", "backups"}},
	"one task that a backup outran": {func(s *story) { s.outrun(12_000, 500) }, SlowTask, []string{"Map 0", "12.0s", "500ms"}},
	"one slow file": {func(s *story) {
		s.maps(20, "w1", 100, 1000)
		s.maps(1, "w2", 100, 1000)
		change(s.maps(1, "w2", 9000, 1000), func(stats *wire.Stats) { stats.InputName = "in/odd.txt" })
	}, SlowTask, []string{"Map 21", "9.0s", "in/odd.txt", "100ms", "!w2"}},
	"one slow file, whose splits all began on one worker": {func(s *story) {
		for range 4 {
			s.maps(1, "w2", 9000, 16*mib)
			s.busyUntil["w2"] = 0
		}
		s.maps(20, "w1", 400, 16*mib)
	}, SlowTask, []string{"3 other tasks", "!w2"}},
	"a reducer that sleeps over 158 bytes": {func(s *story) { s.reduces(3, 20, 10); hot(s.reduces(1, 9000, 158), "a", 150) }, SlowTask, []string{"Reduce 3", "158 B"}},
	"spills":                               {func(s *story) { s.reduces(4, 9000, 500*mib); s.spill(500 * mib) }, Spilling, []string{"2.0 GiB", "500 MiB", "--memory"}},
	"spills in a pipeline": {func(s *story) { s.pipeline(); s.reduces(4, 100, 100*mib); s.spill(75 * mib) },
		Spilling, []string{"The tasks of the stage Join a.go:2 in round 7 spilled 300 MiB"}},
	"retries": {func(s *story) {
		s.add(mapStage, 0, "w1", wire.Outcome_OUTCOME_USER_ERROR, 1500, 0).Message = "exit status 1\nstderr:\nchatter\nKeyError"
		s.maps(1, "w1", 500, mib)
	}, Retries, []string{"1 attempt failed", "1.5s", "KeyError", "--max-attempts"}},
	"faults": {func(s *story) {
		s.add(mapStage, 0, "w7", wire.Outcome_OUTCOME_SYSTEM_ERROR, 10, 0).Message = "disk full"
	}, Faults, []string{"disk full", "w7"}},
	"a lost worker": {func(s *story) {
		s.job.WorkersLost = 1
		s.add(mapStage, 0, "w2", succeeded, 500, mib)
		s.add(mapStage, 1, "w2", wire.Outcome_OUTCOME_WORKER_LOST, 200, 0)
		s.maps(2, "w1", 400, mib)
	}, LostWork, []string{"lost 1 worker", "700ms", "2 tasks"}},
	"a pipeline's lost worker": {func(s *story) {
		s.pipeline()
		s.add(reduceStage, 0, "w1", wire.Outcome_OUTCOME_WORKER_LOST, 100, 0)
		s.job.WorkersLost = 1
	}, LostWork, []string{"lost 1 worker"}},
	"a new epoch": {func(s *story) { s.job.Epoch = 1 }, Inconsistent, []string{"deterministic"}},
}

func TestFindsWhatCostTimeAndNothingElse(t *testing.T) {
	for name, test := range caused {
		t.Run(name, func(t *testing.T) {
			s := newStory()
			test.tell(s)
			findings, phrases := s.findings(), test.phrases
			if len(findings) != 1 || findings[0].Kind != test.kind {
				t.Fatalf("got %+v, want only %s", findings, test.kind)
			}
			if !s.job.IsSimple() {
				phrases = append(phrases, "!map", "!Map", "!educer", "!combiner")
			}
			for _, phrase := range phrases {
				phrase, unwanted := strings.CutPrefix(phrase, "!")
				if text := findings[0].Problem + " " + findings[0].Advice; strings.Contains(text, phrase) == unwanted {
					t.Errorf("%q is wrong about %q", text, phrase)
				}
			}
		})
	}
}

// lookalikes has, for each kind of finding, jobs that resemble its cause and lack it.
var lookalikes = map[Kind]map[string]func(*story){
	Skew: {
		"a tiny job":                     func(s *story) { s.reduces(3, 1, 10); hot(s.reduces(1, 5, 9000), "the", 8000) },
		"large and even partitions":      func(s *story) { hot(s.reduces(4, 9000, 100*mib), "the", 60*mib) },
		"sorted input that is half read": func(s *story) { s.partitions, s.job.Stages[mapStage].Completed = []int64{100 * mib, 0, 0, 0}, false },
		"a hot partition that is reused": func(s *story) { restore(s.skewed(90)) },
	},
	Unsplit: {
		"a quick gzip file":                   func(s *story) { s.cantSplit(); s.maps(1, "w1", 400, 100*mib) },
		"many gzip files of one size":         func(s *story) { s.cantSplit(); s.maps(9, "w1", 9000, 100*mib) },
		"one long map, and some other note":   func(s *story) { s.job.Plan.Notes = []string{"a is in the input again"}; s.maps(1, "w1", 9000, 60*mib) },
		"a large file that took no longer":    func(s *story) { s.maps(5, "w1", 5000, 1000); s.maps(1, "w1", 5500, 60*mib) },
		"a large file for raftmr each":        func(s *story) { s.command("raftmr", "each"); s.maps(5, "w1", 100, 1000); s.maps(1, "w1", 9000, 60*mib) },
		"the first of many gzip files to end": func(s *story) { s.cantSplit(); s.maps(1, "w1", 9000, 60*mib); s.job.Stages[mapStage].Completed = false },
	},
	OneReducer: {
		"a job that went on for much longer": func(s *story) { s.reduces(1, 9000, 100*mib); s.job.EndedMs = 60_000 },
		"a reducer that sleeps":              func(s *story) { hot(s.reduces(1, 9000, 158), "a", 158) },
	},
	SlowWorker: {
		"a worker that got the large tasks": func(s *story) { s.maps(100, "w1", 100, 1000); s.maps(100, "w2", 1000, 64*mib) },
		"a worker that got a small task": func(s *story) {
			s.maps(10, "w1", 9000, 64*mib)
			s.maps(8, "w2", 11_000, 64*mib)
			s.maps(1, "w2", 100, mib)
		},
		"a backup that lost":               func(s *story) { s.maps(1, "w1", 12_000, mib); s.add(mapStage, 0, "w2", stopped, 1000, 0).Backup = true },
		"backups that only just won":       func(s *story) { s.outrun(30_000, 19_000); s.outrun(30_000, 19_000) },
		"workers that only restored tasks": func(s *story) { s.maps(9, "w1", 5, mib); restore(s.attempts...); s.maps(4, "w2", 4000, mib) },
	},
	SlowTask: {
		"processes that load a model once": func(s *story) {
			for _, worker := range []string{"w1", "w2"} {
				s.maps(1, worker, 8000, mib)
				s.maps(9, worker, 200, mib)
			}
		},
		"a brief delay in a long job": func(s *story) { s.maps(500, "w1", 1000, mib); s.maps(1, "w1", 9000, mib) },
		"the one task that ran":       func(s *story) { s.maps(9, "w1", 5, mib); restore(s.attempts...); s.maps(1, "w1", 9000, mib) },
	},
	Spilling: {
		"a small part of the input": func(s *story) { s.reduces(4, 9000, 500*mib); s.spill(50 * mib) },
		"spills of an earlier run":  func(s *story) { s.reduces(4, 9, 500*mib); s.spill(500 * mib); restore(s.attempts...) },
	},
	Retries: {
		"failures that ended the job": func(s *story) {
			s.job.State = wire.JobState_JOB_STATE_FAILED
			s.add(mapStage, 0, "w1", wire.Outcome_OUTCOME_USER_ERROR, 5000, 0)
			s.add(mapStage, 1, "w2", stopped, 5000, 0)
		},
	},
	Faults: {
		"a look for a checkpoint": func(s *story) {
			s.add(mapStage, 0, "w1", wire.Outcome_OUTCOME_NO_CHECKPOINT, 5, 0)
			s.maps(1, "w1", 500, mib)
		},
	},
	LostWork: {
		"a lost worker whose output was restored": func(s *story) {
			s.job.WorkersLost = 1
			s.add(mapStage, 0, "w2", succeeded, 9000, mib)
			restore(s.maps(1, "w1", 5, mib))
		},
		"a restored result that then had to run": func(s *story) { restore(s.add(mapStage, 0, "w2", succeeded, 5, mib)); s.maps(1, "w1", 900, mib) },
		"a lost backup": func(s *story) {
			s.maps(1, "w1", 900, mib)
			s.add(mapStage, 0, "w2", wire.Outcome_OUTCOME_WORKER_LOST, 200, 0).Backup = true
		},
	},
	Inconsistent: {"no attempts": func(*story) {}},
}

func TestFindsNothingInJobsThatOnlyResembleACause(t *testing.T) {
	for name, test := range caused {
		if lookalikes[test.kind] == nil {
			t.Errorf("nothing resembles %s", name)
		}
	}
	for kind, stories := range lookalikes {
		for name, tell := range stories {
			s := newStory()
			if tell(s); len(s.findings()) > 0 {
				t.Errorf("%s, like %s: got %+v", name, kind, s.findings())
			}
		}
	}
}

func BenchmarkJobOf100000Tasks(b *testing.B) {
	s := newStory()
	s.maps(100_000, "w1", 10, mib)
	for b.Loop() {
		s.findings()
	}
}
