package job

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/proto"

	"github.com/raftmr/raftmr/internal/checkpoint"
	"github.com/raftmr/raftmr/internal/input"
	"github.com/raftmr/raftmr/internal/wire"
)

// A result is copied to a checkpoint if making it again would cost much more than the
// copy. That cost includes the task's share of making its input again, so a loop of
// cheap rounds is copied every few rounds.
const (
	// costFactor keeps the copies under a fifth of a job's time, even on slow storage.
	costFactor = 5
	// The copy of a loop's round serves only until a later round is copied, so it must be cheaper still.
	roundCostFactor = 20
	// Losing a task costs too little to matter unless it takes costlyTask, or its whole stage takes costlyStage.
	costlyTask  = time.Second
	costlyStage = 3 * time.Second
	// maxS3Bytes is under the size of the largest object that S3 takes in one request.
	maxS3Bytes = 4 << 30
)

// copyTime estimates the time to store so many bytes, on a network file system or on S3.
func copyTime(bytes int64, onS3 bool) time.Duration {
	latency, bytesPerMS := 4*time.Millisecond, int64(200<<10)
	if onS3 {
		latency, bytesPerMS = 40*time.Millisecond, 50<<10
	}
	return latency + time.Duration(bytes/bytesPerMS)*time.Millisecond
}

// mustCopy reports whether the user expects the task's result to be kept, whatever it cost.
func (t *task) mustCopy() bool {
	m := &t.staged.Manifest
	return t.Stage.ReadsFiles && (m.Reuse.Cache != "" || m.Input.Each)
}

// worthCopying says whether a result of this size should go in the job's own store.
func (t *task) worthCopying(bytes int64) bool {
	own, earlier := t.attempt.Age(), time.Duration(t.attempt.assignment.GetInputCostMs())*time.Millisecond
	cost, factor := own+earlier, time.Duration(costFactor)
	if t.Stage.Round.Number > 0 {
		// A round helps only if all its tasks are copied, so they should not decide by their own slightly different times.
		cost, factor = max(own, earlier), roundCostFactor
	}
	matters := cost >= costlyTask || cost*time.Duration(t.Stage.Tasks) >= costlyStage || t.staged.Manifest.Reuse.Resume
	return matters && cost >= factor*copyTime(bytes, t.job.saver.own.OnS3())
}

// worthSpooling says whether to go on keeping a local copy of parts that are being uploaded.
// A task that starts quickly may yet turn out to be slow, so the first bytes are always kept.
func (t *task) worthSpooling(bytes int64) bool {
	const alwaysBytes = 1 << 20
	return bytes <= maxS3Bytes && (bytes <= alwaysBytes || t.mustCopy() || t.worthCopying(bytes))
}

// hasRoom keeps checkpoints from taking the disk space that the job's output will
// need. It guesses that by the input's size, up to a tenth of the disk.
func (t *task) hasRoom(bytes, inputBytes int64) bool {
	var disk unix.Statfs_t
	if t.job.saver.own.OnS3() {
		return bytes <= maxS3Bytes
	} else if unix.Statfs(t.job.area.Checkpoints(), &disk) != nil {
		return true // Saving will say what is wrong.
	}
	block := uint64(disk.Bsize)
	return disk.Bavail*block > uint64(bytes)+min(uint64(inputBytes), disk.Blocks*block/10)
}

// save puts the result of a task that has just run in a checkpoint, or only records
// its digest if it was cheap. Trouble with that never fails the task.
func (t *task) save(result *wire.Result, first *input.Plan) {
	stats, err := proto.Marshal(result.GetStats())
	if err != nil {
		panic(err) // wireStats has made them valid.
	}
	s, attempt := t.job.saver, t.Attempt
	saved, _ := t.places()
	own, writes := saved[len(saved)-1], []write(nil)
	record := checkpoint.Record{
		Fingerprint: own.key.Fingerprint, Task: t.Index, Made: time.Now(), WorkMS: t.attempt.Age().Milliseconds(),
		Digest: result.GetDigest(), Stats: stats, Output: &checkpoint.File{},
	}
	if len(record.Digest) > 0 {
		record.Output.From = t.job.Store().Path(attempt)
	}
	parts, readable := t.parts()
	record.Parts = parts
	// Most tasks are cheap whatever their size, which is then not worth finding out.
	costly := readable && t.worthCopying(0)
	if costly {
		bytes := sizeOf(append(parts, record.Output))
		costly = t.worthCopying(bytes) && t.hasRoom(bytes, first.Bytes())
	}
	for _, at := range saved {
		if at.cached && readable || !at.cached && costly {
			writes = append(writes, write{at, []checkpoint.Record{record}})
		}
	}
	stored := t.write(result, writes)
	if !costly && len(parts) == 0 {
		bare := record
		bare.Output = nil
		s.recordLater(own, bare)
	}
	switch {
	case stored || len(record.Digest) == 0:
	case len(parts) == 0:
		s.hold(attempt, &write{own, []checkpoint.Record{record}})
	default:
		s.hold(attempt, nil)
	}
}

// write stores checkpoints while the task's slot goes on to other work. It notes the
// outcome in the result, and reports whether all are stored.
func (t *task) write(result *wire.Result, writes []write) (stored bool) {
	if len(writes) == 0 {
		return false
	}
	t.attempt.onlyStoring()
	defer t.attempt.waitWithDeadline()()
	for _, w := range writes {
		if err := t.job.saver.write(context.Background(), w); err != nil {
			what := "a checkpoint"
			if w.cached {
				what = "a result for --cache"
			}
			if !errors.Is(err, errPaused) {
				result.Stats.Notes = clipNotes(append(result.Stats.Notes, what+" could not be saved, so its task may have to run again: "+w.store.Explain(err)))
			}
			return false
		}
	}
	result.Checkpoint = &wire.Checkpoint{Stored: true}
	return true
}

// parts returns the files that the task wrote for the job's output, and whether they can be read here.
func (t *task) parts() (parts []*checkpoint.File, readable bool) {
	if readable = true; t.output != nil {
		for name, path := range t.output.Written {
			parts, readable = append(parts, &checkpoint.File{Name: name, From: path}), readable && path != ""
		}
	}
	return parts, readable
}

func sizeOf(files []*checkpoint.File) (bytes int64) {
	for _, file := range files {
		if info, err := os.Stat(file.From); err == nil {
			bytes += info.Size()
		}
	}
	return bytes
}
