package workload

// These are the changes that a user or a bad disk makes between two runs of a series.

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/staging"
	"github.com/raftmr/raftmr/jepsen-tests/rig"
)

// editInput adds, removes or rewrites one file.
func (s *Series) editInput() (what string, err error) {
	names := slices.Sorted(maps.Keys(s.input))
	name := names[s.rng.IntN(len(names))]
	switch draw := s.rng.IntN(4); {
	case draw == 0:
		return "added an input file", s.addFile()
	case draw == 1 && len(names) > 2:
		return "removed the input " + name, s.setFile(name, nil)
	}
	// The file keeps its size and its inode, which makes the change hardest to see.
	lines := slices.Clone(s.input[name])
	line := &lines[s.rng.IntN(len(lines))]
	digit := strings.IndexByte(*line, ' ') - 1
	*line = fmt.Sprint((*line)[:digit], ((*line)[digit]-'0'+1)%10, (*line)[digit+1:])
	return "changed one byte of the input " + name, s.setFile(name, lines)
}

// addFile gives the file a random place among the others, whose tasks may get new numbers.
func (s *Series) addFile() error {
	name := fmt.Sprintf("%03d-%d", s.rng.IntN(1000), s.edits)
	return s.setFile(name+".txt", randomLines(name, s.rng))
}

// setFile writes an input file, or removes it if there are no lines.
func (s *Series) setFile(name string, lines []string) error {
	s.edits++
	if s.input[name] = lines; lines == nil {
		delete(s.input, name)
	}
	// Earlier runs keep the input that they had.
	input := &Input{Dir: s.next.Input.Dir, Files: len(s.input)}
	for _, name := range slices.Sorted(maps.Keys(s.input)) {
		input.Lines = append(input.Lines, s.input[name]...)
	}
	if s.next.Input = input; lines == nil {
		return s.w.remove(blob.Join(input.Dir, name))
	}
	return s.w.write(blob.Join(input.Dir, name), strings.Join(lines, "\n")+"\n")
}

// damageCheckpoints harms some files of the series' kept work and cache, including their notes.
func (s *Series) damageCheckpoints() (what string, err error) {
	files := Files{}
	for _, run := range s.Runs {
		maps.Copy(files, s.checkpoints(run.ID))
	}
	if s.cache != "" {
		maps.Copy(files, s.w.readTree(s.cache))
	}
	locations := slices.Sorted(maps.Keys(files))
	what = "damaged the checkpoints:"
	for _, location := range locations {
		// Most damage is to data, because a bad record hides it.
		odds := 8
		if path.Ext(location) != "" {
			odds = 2
		}
		content, how := []byte(files[location]), "removed"
		if s.rng.IntN(odds) > 0 || len(content) == 0 {
			continue
		}
		// A part's checkpoint may be a link to a file that a killed run has already published.
		err = errors.Join(err, s.w.remove(location))
		switch at := s.rng.IntN(len(content)); s.rng.IntN(5) {
		case 0:
			content = nil
		case 1:
			content, how = content[:at], "cut short"
		case 2:
			content, how = []byte(files[locations[s.rng.IntN(len(locations))]]), "replaced by another"
		default:
			content[at], how = content[at]^1, "flipped"
		}
		if what += fmt.Sprintf(" %s/%.8s%s %s,", path.Base(path.Dir(location)), path.Base(location), path.Ext(location), how); content != nil {
			err = errors.Join(err, s.w.write(location, string(content)))
		}
	}
	return what, err
}

// checkpoints returns the files in a job's folder of checkpoints, by location.
func (s *Series) checkpoints(job id.Job) Files {
	files := Files{}
	if job == "" {
		return files
	}
	if s.next.OnS3() {
		files = s.w.readTree(bucketURL)
		maps.DeleteFunc(files, func(location, _ string) bool {
			return !strings.Contains(location, string(job)+"/") || !strings.Contains(location, staging.CheckpointsSuffix+"/")
		})
		return files
	}
	folders, _ := filepath.Glob(filepath.Join(s.w.Outputs(), staging.WrapperPrefix+"*"+string(job), "*"+staging.CheckpointsSuffix))
	for _, folder := range folders {
		maps.Copy(files, s.w.readTree(folder))
	}
	return files
}

var taskRecord = regexp.MustCompile(`/_stage-[0-9]+/[0-9a-f]{64}$`)

// records returns the locations of the records of the tasks whose output a job has saved.
func (s *Series) records(job id.Job) (records []string) {
	files := s.checkpoints(job)
	for location := range files {
		_, hasOutput := files[location+".out"]
		if hasOutput && taskRecord.MatchString(location) {
			records = append(records, location)
		}
	}
	return records
}

// savedFirstTasks counts the records of the first stage. Those of a later one
// are of no use if a task before them runs again and draws other random keys.
func (s *Series) savedFirstTasks(job id.Job) int {
	return len(slices.DeleteFunc(s.records(job), func(location string) bool { return !strings.Contains(location, "/_stage-0/") }))
}

// readTree returns the files under a folder, by location. It skips those that go meanwhile.
func (w *Workload) readTree(folder string) Files {
	files := Files{}
	if key, onS3 := S3Key(folder); onS3 {
		for rest, content := range w.rig.S3.Objects(rig.Bucket, strings.TrimPrefix(key+"/", "/")) {
			files[strings.TrimSuffix(folder, "/")+"/"+rest] = content
		}
		return files
	}
	_ = filepath.WalkDir(folder, func(location string, _ fs.DirEntry, _ error) error {
		if content, err := os.ReadFile(location); err == nil {
			files[location] = string(content)
		}
		return nil
	})
	return files
}

func (w *Workload) write(location, content string) error {
	if key, onS3 := S3Key(location); onS3 {
		w.rig.S3.Put(rig.Bucket, key, content)
		return nil
	}
	return errors.Join(os.MkdirAll(filepath.Dir(location), 0o700), os.WriteFile(location, []byte(content), 0o600))
}

func (w *Workload) remove(location string) error {
	if key, onS3 := S3Key(location); onS3 {
		w.rig.S3.Delete(rig.Bucket, key)
		return nil
	}
	return os.RemoveAll(location)
}
