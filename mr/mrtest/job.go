package mrtest

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/taskproto"
	"github.com/raftmr/raftmr/mr"
)

// job plans and runs one job's tasks, with all its files in dir.
type job struct {
	dir      string
	config   Config
	files    []mr.Segment
	runner   *mr.Runner
	attempts id.Attempt
	result   Result
}

func newJob(dir string, program mr.Program, config Config) (*job, error) {
	j := &job{dir: dir, config: config, result: Result{Files: map[string]string{}, Counters: map[string]int64{}}}
	for i, name := range slices.Sorted(maps.Keys(config.Files)) {
		text := config.Files[name]
		file := mr.Segment{Name: name, Location: filepath.Join(dir, "input-"+strconv.Itoa(i)), Length: int64(len(text)), Whole: true}
		if err := os.WriteFile(file.Location, []byte(text), 0o600); err != nil {
			return nil, err
		}
		j.files = append(j.files, file)
	}
	if err := os.Mkdir(j.outputDir(), 0o700); err != nil {
		return nil, err
	}
	j.runner = mr.NewRunner(program, taskproto.Job{ID: "0000000000000000", Name: "test", Output: j.outputDir(), Options: config.Options, ScratchDir: dir})
	return j, nil
}

func (j *job) outputDir() string { return filepath.Join(j.dir, "output") }

func (j *job) close() {
	j.runner.Close()
	_ = os.RemoveAll(j.dir) // Early, for tests that run many jobs. The test's clean-up reports trouble.
}

func (j *job) run() error {
	described, err := j.do(taskproto.Task{Kind: taskproto.Describe})
	if err != nil {
		return err
	}
	traits := described.Traits
	splits := j.splits(traits)
	task := taskproto.Task{Maps: len(splits), Reducers: cmp.Or(j.config.Reducers, traits.Reducers, 1)}
	if j.config.MapOnly || traits.MapOnly && j.config.Reducers == 0 {
		task.Reducers = 0
	}
	if traits.Ordered && task.Reducers > 1 {
		task.Kind, task.Segments = taskproto.Sample, j.files
		sampled, err := j.do(task)
		if err != nil {
			return err
		}
		task.Boundaries = sampled.Boundaries
	}
	for i := range splits {
		task.Kind, task.Index, task.Segments = taskproto.Map, id.Task(i), splits[i:i+1]
		if err := j.doAndCount(task, &j.result.Maps); err != nil {
			return err
		}
	}
	for i := range task.Reducers {
		task.Kind, task.Index, task.Segments = taskproto.Reduce, id.Task(i), nil
		if err := j.doAndCount(task, &j.result.Reduces); err != nil {
			return err
		}
	}
	return j.readOutput()
}

func (j *job) splits(traits mr.Traits) []mr.Segment {
	size := j.config.SplitBytes
	if size == 0 || traits.FilePerTask {
		return j.files
	}
	var splits []mr.Segment
	for _, file := range j.files {
		for offset := int64(0); offset == 0 || offset < file.Length; offset += size {
			split := file
			split.Offset, split.Length, split.Whole = offset, min(size, file.Length-offset), size >= file.Length
			splits = append(splits, split)
		}
	}
	return splits
}

func (j *job) do(task taskproto.Task) (taskproto.Result, error) {
	j.attempts++
	task.Attempt = j.attempts
	result := j.runner.Run(task, &host{job: j, task: task})
	if result.Failure != nil {
		return result, result.Failure
	}
	return result, nil
}

func (j *job) doAndCount(task taskproto.Task, results *[]taskproto.Result) error {
	result, err := j.do(task)
	*results = append(*results, result)
	j.result.Notes = append(j.result.Notes, result.Stats.Notes...)
	for name, n := range result.Stats.Counters {
		j.result.Counters[name] += n
	}
	return err
}

func (j *job) readOutput() error {
	output := os.DirFS(j.outputDir())
	return fs.WalkDir(output, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(output, name)
		j.result.Files[name] = string(data)
		return err
	})
}
