// Package kept decides what becomes of a job's checkpoints once the job has ended.
// Those of a job that did not succeed stay beside its output, if they are worth it, so
// that a later run can resume. They go when that output succeeds, or after a week.
package kept

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/checkpoint"
	"github.com/raftmr/raftmr/internal/commit"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/manifest"
	"github.com/raftmr/raftmr/internal/staging"
)

const (
	// worthKeeping is the least work for which it pays to leave files in a user's folder.
	worthKeeping = 10 * time.Second
	// Term is how long work is kept.
	Term = 7 * 24 * time.Hour
)

// Work is the checkpoints of one job.
type Work struct {
	staging.Area
	checkpoint.Note
	checkpoint.Summary
	// Unfinished means that the job's staging folder is still there. The job is running, or was killed.
	Unfinished bool
}

// Store returns the checkpoints, for reading.
func (w *Work) Store() *checkpoint.Store { return storeOf(w.Area) }

// Job returns the id of the job that did the work.
func (w *Work) Job() id.Job {
	_, wrapper := blob.Split(w.Wrapper())
	_, job, _ := staging.ParseWrapper(wrapper)
	return job
}

// Measure fills in the Summary of unfinished work, which has none on record.
func (w *Work) Measure(ctx context.Context) error {
	if !w.Unfinished {
		return nil
	}
	entries, err := w.Store().List(ctx)
	if len(entries) > 0 {
		w.Summary = checkpoint.Summarize(entries)
	}
	return err
}

func storeOf(area staging.Area) *checkpoint.Store {
	return checkpoint.ForJob(area, manifest.Encryption{})
}

// FinishPublished is [commit.Cleanup] for a job that has succeeded. It also discards the
// job's checkpoints, and those of the earlier jobs with the given staging folders.
func FinishPublished(ctx context.Context, area staging.Area, earlier []string) error {
	if err := commit.Cleanup(ctx, area, true); err != nil {
		return err
	}
	for _, other := range earlier {
		// A worker of another user may not be allowed to. Then the client does it, or it expires.
		_ = Discard(ctx, staging.Area{Staging: other, Output: area.Output})
	}
	return Discard(ctx, area)
}

// Finish is [commit.Cleanup] for any other job, after which it keeps or discards the
// job's checkpoints. It returns what a later run could resume from, which includes the
// work that this one resumed from. With keepParents it spares the folders that the job
// made above its output. It may be repeated.
func Finish(ctx context.Context, area staging.Area, keepParents bool) (total checkpoint.Summary, err error) {
	if err := commit.Cleanup(ctx, area, keepParents && !blob.IsS3(area.Output)); err != nil {
		return total, err
	}
	work, err := review(ctx, area)
	if err != nil {
		return total, err
	} else if work == nil {
		return total, discard(ctx, area, keepParents)
	}
	if len(work.Earlier) == 0 {
		return work.Summary, nil
	}
	// A task that several runs have done counts once. Work that can't be read just now is only left out.
	var usable []*checkpoint.Entry
	seen := map[checkpoint.Key]bool{}
	for _, run := range append([]manifest.Earlier{{Staging: area.Staging, Stages: AllStages}}, work.Earlier...) {
		entries, _ := storeOf(staging.Area{Staging: run.Staging}).List(ctx)
		for _, entry := range entries {
			if entry.HasFiles && entry.Stage < run.Stages && !seen[entry.Key] {
				seen[entry.Key], usable = true, append(usable, entry)
			}
		}
	}
	return checkpoint.Summarize(usable), nil
}

// Abandon ends a job that will go no further, and finishes it in the way that suits
// it. Whatever it has published stays.
func Abandon(ctx context.Context, area staging.Area, keepParents bool) (checkpoint.Summary, error) {
	published, err := commit.Settle(ctx, area)
	if err != nil && !errors.Is(err, staging.ErrNotVisible) {
		return checkpoint.Summary{}, err
	} else if published {
		return checkpoint.Summary{}, FinishPublished(ctx, area, nil)
	}
	return Finish(ctx, area, keepParents)
}

// review returns the work of a job that has ended, or nil if it is not worth keeping.
func review(ctx context.Context, area staging.Area) (work *Work, err error) {
	work, store := &Work{Area: area}, storeOf(area)
	if work.Note, err = store.ReadNote(ctx); checkpoint.Missing(err) || work.KeepNone {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if work.Summary, err = store.ReadSummary(ctx); !checkpoint.Missing(err) {
		return work, err
	}
	entries, err := store.List(ctx)
	if err != nil {
		return nil, err
	}
	// A job that resumed others is kept even if it saved nothing, since its note says what --redo has ruled out.
	if work.Summary = checkpoint.Summarize(entries); work.Tasks == 0 && len(work.Earlier) == 0 {
		return nil, nil
	}
	var done time.Duration
	if !work.KeepAll {
		err = store.Visit(ctx, entries, func(_ checkpoint.Key, records []*checkpoint.Record) bool {
			for _, record := range records {
				done += time.Duration(record.WorkMS) * time.Millisecond
			}
			return done < worthKeeping
		})
		if err != nil || done < worthKeeping {
			return nil, err
		}
	}
	if work.Updated.IsZero() {
		work.Updated = work.Submitted
	}
	// A summary only saves listing the store again, and the disk may be full.
	_ = checkpoint.ForJob(area, work.Encryption).WriteSummary(ctx, work.Summary)
	return work, nil
}

// Empty removes the work's checkpoints. A job that is still running goes on without them, and may save more.
func (w *Work) Empty(ctx context.Context) error {
	if w.Unfinished {
		return w.Store().Expire(ctx, time.Now().Add(Term))
	}
	return Discard(ctx, w.Area)
}

// Discard removes the folder of a job's checkpoints.
func Discard(ctx context.Context, area staging.Area) error { return discard(ctx, area, true) }

func discard(ctx context.Context, area staging.Area, keepParents bool) error {
	folder, err := area.Folder()
	if err != nil {
		return err
	}
	return folder.RemoveCheckpoints(ctx, keepParents)
}

// Beside returns the work that is kept for any output in the same folder as this
// one, newest first. It discards the work that has expired, or that no run could use. On
// a file system it sees only this user's work.
func Beside(ctx context.Context, output string) (works []*Work, err error) {
	areas, err := areasBeside(ctx, output)
	for _, area := range areas {
		work, readErr := read(ctx, area)
		if err = errors.Join(err, readErr); readErr == nil && work != nil {
			works = append(works, work)
		}
	}
	slices.SortFunc(works, func(a, b *Work) int { return b.Submitted.Compare(a.Submitted) })
	newest := map[string]*Work{}
	for _, work := range slices.Backward(works) {
		newest[work.Output] = work
	}
	return slices.DeleteFunc(works, func(work *Work) bool {
		return work.needless(newest[work.Output]) && Discard(ctx, work.Area) == nil
	}), err
}

// needless reports whether work can go, given the newest work for its output. A run
// resumes only from that, and from what that had itself resumed from.
func (w *Work) needless(newest *Work) bool {
	expired := time.Since(w.Updated) > Term
	switch {
	case w.Unfinished:
		return false
	case newest.Unfinished: // It may be reading this work, or may end with none of its own.
		return expired && time.Since(newest.Submitted) > Term
	}
	return expired || w != newest && (newest.limitOn(w) == 0 || w.Bytes == 0)
}

// For is like Beside, but returns only the work for this output.
func For(ctx context.Context, output string) ([]*Work, error) {
	works, err := Beside(ctx, output)
	return slices.DeleteFunc(works, func(work *Work) bool { return work.Output != output }), err
}

// read returns nil if the area has nothing to resume from.
func read(ctx context.Context, area staging.Area) (work *Work, err error) {
	if _, err = blob.Stat(ctx, area.Staging+"/"); errors.Is(err, fs.ErrNotExist) {
		// Whoever ended the job may have died before deciding about its checkpoints.
		if work, err = review(ctx, area); work == nil && err == nil {
			err = Discard(ctx, area)
		}
	} else if err == nil {
		work = &Work{Area: area, Unfinished: true}
		if work.Note, err = work.Store().ReadNote(ctx); checkpoint.Missing(err) {
			return nil, nil
		}
		work.Updated = work.Submitted
	}
	if work != nil {
		parent, _ := blob.Split(area.Output)
		work.Output = blob.Join(parent, work.OutputName)
	}
	return work, err
}

// areasBeside finds the jobs that have a folder of checkpoints. Each area has the
// given output, since the job's own is not yet known.
func areasBeside(ctx context.Context, output string) (areas []staging.Area, err error) {
	parent, _ := blob.Split(output)
	add := func(wrapper, folder string) {
		secret, found := strings.CutSuffix(folder, staging.CheckpointsSuffix)
		area := staging.Area{Staging: blob.Join(parent, wrapper+"/"+secret), Output: output}
		if _, err := area.Folder(); found && err == nil && !slices.Contains(areas, area) {
			areas = append(areas, area)
		}
	}
	if blob.IsS3(output) {
		err = blob.S3{}.List(ctx, parent, staging.WrapperPrefix, func(path string, _ blob.Info) error {
			if names := strings.Split(path, "/"); len(names) > 2 {
				add(names[0], names[1])
			}
			return nil
		})
		return areas, err
	}
	wrappers, err := staging.OwnWrappers(parent)
	for _, wrapper := range wrappers {
		entries, _ := os.ReadDir(filepath.Join(parent, wrapper)) // Its job may have just ended.
		for _, entry := range entries {
			add(wrapper, entry.Name())
		}
	}
	return areas, err
}
