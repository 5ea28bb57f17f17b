package job

// A task of "raftmr each" has a record for each file that succeeded, so that a later
// run repeats only the files that failed or changed, however they are dealt to tasks.
// All of a task's records are stored under one key.

import (
	"context"
	"maps"

	"google.golang.org/protobuf/proto"

	"github.com/raftmr/raftmr/internal/checkpoint"
	"github.com/raftmr/raftmr/internal/fingerprint"
	"github.com/raftmr/raftmr/internal/wire"
)

// fileIndex holds the records of files in one store, by their fingerprints.
type fileIndex map[fingerprint.Sum]indexedFile

type indexedFile struct {
	*checkpoint.Record
	// key is that of all the records of the file's task, which are siblings.
	key      checkpoint.Key
	siblings []*checkpoint.Record
}

func (t *task) filePlaces(identity fingerprint.Sum) (saved, sought []place) {
	sum := fingerprint.Of(t.job.saver.settings, identity)
	return t.placesOf(sum, sum)
}

// index reads all the records in a store, once for each worker. The job's own store
// grows meanwhile, so it is read anew for a task that has run before.
func (t *task) index(ctx context.Context, at place, own bool) fileIndex {
	index, _ := t.job.fileIndexes.at(at.store.Location()).getFresh(ctx, func(fileIndex) bool { return !own }, func() (fileIndex, error) {
		index := fileIndex{}
		entries, err := at.store.ListStage(ctx, at.key.Stage)
		if err != nil {
			return nil, err
		}
		return index, at.store.Visit(ctx, entries, func(key checkpoint.Key, records []*checkpoint.Record) bool {
			t.attempt.tracker.Advance()
			for _, record := range records {
				if len(record.Parts) == 1 && index[record.Fingerprint].Record == nil {
					index[record.Fingerprint] = indexedFile{record, key, records}
				}
			}
			return true
		})
	})
	return index
}

// restoreFiles puts the kept results of the task's files in its output, and takes those
// files out of its split. It returns what they add to the task's stats, and the work saved.
func (t *task) restoreFiles(ctx context.Context) (stats *wire.Stats, workMS int64, err error) {
	defer t.attempt.Step(restoreStep)()
	stats = &wire.Stats{Counters: map[string]int64{}}
	indexes, touched, restored := map[string]fileIndex{}, map[checkpoint.Key]bool{}, map[int]bool{}
	for i, identity := range t.split.Identities() {
		_, sought := t.filePlaces(identity)
		for _, at := range sought {
			own, location := at.store == t.job.saver.own, at.store.Location()
			if _, read := indexes[location]; !read && (!own || t.attempt.assignment.GetAgain()) {
				indexes[location] = t.index(ctx, at, own)
			}
			file, kept := indexes[location][at.key.Fingerprint], &wire.Stats{}
			if file.Record == nil || proto.Unmarshal(file.Stats, kept) != nil || !t.intact(ctx, at.store, file.Parts) {
				continue
			}
			if err := t.restorePart(ctx, at.store, file.Parts[0], file.Parts[0].Name); err != nil {
				return nil, 0, err
			}
			if at.key = file.key; !touched[at.key] {
				t.touch(ctx, at, file.siblings)
			}
			addStats(stats, kept)
			workMS, touched[at.key], restored[i] = workMS+file.WorkMS, true, true
			break
		}
	}
	t.split = t.split.Without(restored)
	return stats, workMS, nil
}

func addStats(total, more *wire.Stats) {
	total.Add(more, +1)
	for name, count := range more.GetCounters() {
		if total.Counters == nil {
			total.Counters = map[string]int64{}
		}
		total.Counters[name] += count
	}
}

// saveFiles is like save. Counters has what each file's command counted, by the name of its result.
func (t *task) saveFiles(result *wire.Result, counters map[string]map[string]int64) {
	paths := maps.Collect(t.output.Written)
	var writes []write
	for i, identity := range t.split.Identities() {
		segment := t.split.Segments[i]
		part := &checkpoint.File{Name: segment.Result, From: paths[segment.Result]}
		if part.From == "" {
			continue
		}
		stats, err := proto.Marshal(&wire.Stats{
			RecordsIn: 1, BytesIn: segment.Length, RecordsOut: 1, BytesOut: sizeOf([]*checkpoint.File{part}), Counters: validNames(counters[segment.Result]),
		})
		if err != nil {
			panic(err) // The names are valid.
		}
		saved, _ := t.filePlaces(identity)
		for n, at := range saved {
			record := checkpoint.Record{Fingerprint: at.key.Fingerprint, WorkMS: t.attempt.Age().Milliseconds() / int64(len(t.Segments)), Stats: stats, Parts: []*checkpoint.File{part}}
			if n == len(writes) {
				writes = append(writes, write{place: at})
			}
			writes[n].key.Fingerprint = fingerprint.Of(writes[n].key.Fingerprint, record.Fingerprint)
			writes[n].records = append(writes[n].records, record)
		}
	}
	t.write(result, writes)
}
