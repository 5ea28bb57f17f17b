package job

// Some records are too many and too small for a file each: those of cheap tasks, and
// those of the files of "raftmr each". Several are stored under one key, so finding one
// takes an index of the stage's records.

import (
	"context"
	"slices"

	"github.com/raftmr/raftmr/internal/checkpoint"
	"github.com/raftmr/raftmr/internal/fingerprint"
)

// recordIndex holds the records of one stage in one store, by their fingerprints.
type recordIndex map[fingerprint.Sum]indexedRecord

type indexedRecord struct {
	*checkpoint.Record
	// key is that of all the records that were stored together, which are siblings.
	key      checkpoint.Key
	siblings []*checkpoint.Record
}

type indexKey struct {
	location string
	stage    int
}

// index reads a stage's records in a store, once for each worker. The job's own store
// grows meanwhile, so it is read anew. If a task ran twice, its later result counts.
func (t *task) index(ctx context.Context, at place) recordIndex {
	stillTrue := func(recordIndex) bool { return at.store != t.job.saver.own }
	index, _ := t.job.indexes.at(indexKey{at.store.Location(), at.key.Stage}).getFresh(ctx, stillTrue, func() (recordIndex, error) {
		index := recordIndex{}
		entries, err := at.store.ListStage(ctx, at.key.Stage)
		if err != nil {
			return nil, err
		}
		// The other checkpoints are found by their own keys.
		entries = slices.DeleteFunc(entries, func(entry *checkpoint.Entry) bool { return entry.HasFiles != t.staged.Manifest.Input.Each })
		return index, at.store.Visit(ctx, entries, func(key checkpoint.Key, records []*checkpoint.Record) bool {
			t.attempt.tracker.Advance()
			for _, record := range records {
				if known := index[record.Fingerprint]; known.Record == nil || record.Made.After(known.Made) {
					index[record.Fingerprint] = indexedRecord{record, key, records}
				}
			}
			return true
		})
	})
	return index
}

// add puts a record among those of the write, whose key then stands for them all.
func (w *write) add(record checkpoint.Record) {
	w.key.Fingerprint = fingerprint.Of(w.key.Fingerprint, record.Fingerprint)
	w.records = append(w.records, record)
}
