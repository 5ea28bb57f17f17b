package job

// A task of "raftmr each" has a record for each file that succeeded, so that a later
// run repeats only the files that failed or changed, however they are dealt to tasks.
// All of a task's records are stored under one key.

import (
	"context"
	"maps"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/raftmr/raftmr/internal/checkpoint"
	"github.com/raftmr/raftmr/internal/fingerprint"
	"github.com/raftmr/raftmr/internal/wire"
)

func (t *task) filePlaces(identity fingerprint.Sum) (saved, sought []place) {
	sum := fingerprint.Of(t.job.saver.settings, identity)
	return t.placesOf(sum, sum)
}

// restoreFiles puts the kept results of the task's files in its output, and takes those
// files out of its split. It returns what they add to the task's stats, and the work saved.
func (t *task) restoreFiles(ctx context.Context) (stats *wire.Stats, workMS int64, err error) {
	defer t.attempt.Step(restoreStep)()
	stats = &wire.Stats{Counters: map[string]int64{}}
	indexes, touched, restored := map[string]recordIndex{}, map[checkpoint.Key]bool{}, map[int]bool{}
	for i, identity := range t.split.Identities() {
		_, sought := t.filePlaces(identity)
		for _, at := range sought {
			own, location := at.store == t.job.saver.own, at.store.Location()
			if _, read := indexes[location]; !read && (!own || t.attempt.assignment.GetAgain()) {
				indexes[location] = t.index(ctx, at)
			}
			file, kept := indexes[location][at.key.Fingerprint], &wire.Stats{}
			if file.Record == nil || len(file.Parts) != 1 || proto.Unmarshal(file.Stats, kept) != nil || !t.intact(ctx, at.store, file.Parts) {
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
			record := checkpoint.Record{Fingerprint: at.key.Fingerprint, Made: time.Now(), WorkMS: t.attempt.Age().Milliseconds() / int64(len(t.Segments)), Stats: stats, Parts: []*checkpoint.File{part}}
			if n == len(writes) {
				writes = append(writes, write{place: at})
			}
			writes[n].add(record)
		}
	}
	t.write(result, writes)
}
