package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"

	"google.golang.org/protobuf/proto"

	"github.com/raftmr/raftmr/internal/checkpoint"
	"github.com/raftmr/raftmr/internal/taskproto"
	"github.com/raftmr/raftmr/internal/wire"
)

const restoreStep = "reading a checkpoint"

var errNoCheckpoint = verdict{error: errors.New(""), outcome: wire.Outcome_OUTCOME_NO_CHECKPOINT}

// restore gives the attempt the result in the task's checkpoint, and reports whether
// there was one. A checkpoint that can't be read, for any reason, counts as missing.
func (t *task) restore(ctx context.Context, result *wire.Result) (bool, error) {
	if err := t.findInputs(ctx, digestsOnly); err != nil {
		return false, err
	}
	defer t.attempt.Step(restoreStep)()
	_, sought := t.places()
	var bare *checkpoint.Record
	for _, at := range sought {
		records := t.lookUp(ctx, at)
		if len(records) != 1 {
			continue
		}
		record, stats := records[0], &wire.Stats{}
		if proto.Unmarshal(record.Stats, stats) != nil || stats.GetCounters()[taskproto.SkippedGroup+"."+taskproto.SkippedName] > t.staged.Manifest.Options.SkipBadRecords {
			continue
		}
		if names, ok := t.partNames(record, stats); ok && t.intact(ctx, at.store, record.Parts) {
			if t.restoreOutput(ctx, at.store, record) {
				t.touch(ctx, at, records)
				return true, t.finishRestoring(ctx, at.store, record, names, true, result)
			} else if len(record.Parts) == 0 {
				bare = cmp.Or(bare, record)
			}
		}
	}
	// The digest is enough for the tasks that read this one to find their own checkpoints.
	if bare == nil || t.attempt.assignment.GetAgain() {
		return false, nil
	}
	return true, t.finishRestoring(ctx, nil, bare, nil, false, result)
}

// lookUp returns the task's record in one place, if it has one. That of a cheap task is of
// use only if an earlier job made it, and only until the task's output turns out to be needed.
func (t *task) lookUp(ctx context.Context, at place) []*checkpoint.Record {
	if records, err := at.store.Load(ctx, at.key); err == nil {
		return records
	}
	if !at.cached && at.store != t.job.saver.own && !t.attempt.assignment.GetAgain() {
		if cheap, found := t.index(ctx, at)[at.key.Fingerprint]; found {
			return []*checkpoint.Record{cheap.Record}
		}
	}
	return nil
}

func (t *task) touch(ctx context.Context, at place, records []*checkpoint.Record) {
	if at.cached {
		_ = at.store.Touch(ctx, at.key, records) // At worst it expires, and is made again.
	}
}

// partNames returns the names that the record's parts have when this task makes them.
// A cached task may have had another number. It can be reused if that only named its files.
func (t *task) partNames(record *checkpoint.Record, stats *wire.Stats) (names []string, ok bool) {
	if record.Task == t.Index {
		for _, part := range record.Parts {
			names = append(names, part.Name)
		}
		return names, true
	}
	number := regexp.MustCompile(fmt.Sprintf(`^(.*-)%05d(\..*)?$`, record.Task))
	for _, part := range record.Parts {
		folder, name := path.Split(part.Name)
		match := number.FindStringSubmatch(name)
		if match == nil {
			return nil, false
		}
		names = append(names, fmt.Sprintf("%s%s%05d%s", folder, match[1], t.Index, match[2]))
	}
	// With no rows to write, only the first task makes a Parquet file.
	wroteNothing := t.Stage.Publishes && stats.GetRecordsOut() == 0
	return names, !wroteNothing || t.Index != 0 && record.Task != 0
}

// intact reads the files through, since one can't be taken back once it is in the attempt's output.
func (t *task) intact(ctx context.Context, store *checkpoint.Store, files []*checkpoint.File) bool {
	for _, file := range files {
		if store.Copy(ctx, io.Discard, file, t.attempt.tracker.Advance) != nil {
			return false
		}
	}
	return true
}

// restoreOutput puts the record's stage output on this worker, and reports whether it could.
func (t *task) restoreOutput(ctx context.Context, store *checkpoint.Store, record *checkpoint.Record) bool {
	if record.Output == nil || len(record.Digest) == 0 {
		return len(record.Digest) == 0
	}
	file, err := t.job.Store().Create(t.Attempt)
	if err == nil {
		err = cmp.Or(store.Copy(ctx, file, record.Output, t.attempt.tracker.Advance), file.Close())
	}
	if err != nil {
		t.job.Store().Discard(t.Attempt)
	}
	return err == nil
}

func (t *task) finishRestoring(ctx context.Context, store *checkpoint.Store, record *checkpoint.Record, names []string, stored bool, result *wire.Result) error {
	result.Stats, result.Digest = &wire.Stats{}, record.Digest
	result.Checkpoint = &wire.Checkpoint{Restored: true, Stored: stored, WorkMs: record.WorkMS}
	err := proto.Unmarshal(record.Stats, result.Stats)
	if t.output == nil {
		return err
	}
	for i, part := range record.Parts {
		if err == nil {
			err = t.restorePart(ctx, store, part, names[i])
		}
	}
	if err == nil {
		t.attempt.onlyStoring()
		err = t.output.Finish()
	}
	if err != nil {
		t.job.Store().Discard(t.Attempt)
		return cmp.Or(t.output.Discard(), err)
	}
	return nil
}

func (t *task) restorePart(ctx context.Context, store *checkpoint.Store, part *checkpoint.File, name string) error {
	err := t.output.Restore(name, func(w io.Writer) error { return store.Copy(ctx, w, part, t.attempt.tracker.Advance) })
	if checkpoint.Missing(err) {
		return transient(fmt.Errorf("restoring %s from a checkpoint: %s", name, store.Explain(err)))
	}
	return err
}
