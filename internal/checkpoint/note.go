package checkpoint

import (
	"context"
	"errors"
	"time"

	"github.com/raftmr/raftmr/internal/fingerprint"
	"github.com/raftmr/raftmr/internal/manifest"
	"github.com/raftmr/raftmr/internal/plan"
	"github.com/raftmr/raftmr/internal/staging"
	"github.com/raftmr/raftmr/internal/wire"
)

// These are the files in a job's store that are no checkpoints.
const (
	noteName    = "job"
	summaryName = "kept"
)

// Note says which job a store belongs to. Each worker writes the same one before
// its first checkpoint, so a job that saves nothing pays nothing.
type Note struct {
	// OutputName is the last name in the output's path. The output is beside the store's wrapper.
	OutputName string
	Submitted  time.Time
	Code       fingerprint.Sum
	Encryption manifest.Encryption
	// Earlier and Slots are as in manifest.Reuse.
	Earlier []manifest.Earlier
	Slots   int
	// Stages names the stages of the job's first plan.
	Stages []plan.Labels
	// KeepAll keeps the checkpoints of a failed job, however little work they stand for.
	KeepAll bool
	// KeepNone is for a job that can't be resumed.
	KeepNone bool
}

// Summary describes a store once its job has ended.
type Summary struct {
	// Tasks counts the checkpoints that hold a task's output.
	Tasks int
	Bytes int64
	// Updated is when the last checkpoint was written.
	Updated time.Time
}

// Wire returns nil if there is nothing to resume from.
func (s Summary) Wire() *wire.KeptWork {
	if s.Tasks == 0 {
		return nil
	}
	return &wire.KeptWork{Tasks: uint32(s.Tasks), Bytes: s.Bytes}
}

// WriteNote stores the note of a job that has not ended, unless another worker has.
func (s *Store) WriteNote(ctx context.Context, note Note) error {
	if _, err := s.ReadNote(ctx); err == nil {
		return nil
	}
	err := s.finishWriting(ctx, s.putValue(ctx, noteName, note))
	if errors.Is(err, staging.ErrFenced) {
		// The job has ended meanwhile. Nobody else removes the note, but work that was kept needs it.
		ctx, cancel := staging.UndoContext(ctx)
		defer cancel()
		if _, unkept := s.ReadSummary(ctx); Missing(unkept) {
			_ = s.removeAll(ctx, []string{noteName}) // Otherwise the next job beside it does.
		}
	}
	return err
}

// ReadNote returns an error for which [Missing] is true if there is none.
func (s *Store) ReadNote(ctx context.Context) (Note, error) { return getValue[Note](ctx, s, noteName) }

// WriteSummary marks the store as one that is kept.
func (s *Store) WriteSummary(ctx context.Context, summary Summary) error {
	return s.putValue(ctx, summaryName, summary)
}

// ReadSummary is like ReadNote.
func (s *Store) ReadSummary(ctx context.Context) (Summary, error) {
	return getValue[Summary](ctx, s, summaryName)
}

// Summarize adds up the entries of a listing.
func Summarize(entries []*Entry) (summary Summary) {
	for _, entry := range entries {
		if summary.Bytes += entry.Bytes; entry.HasFiles {
			summary.Tasks++
		}
		if entry.Used.After(summary.Updated) {
			summary.Updated = entry.Used
		}
	}
	return summary
}
