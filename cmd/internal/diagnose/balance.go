package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/raftmr/raftmr/cmd/internal/words"
	"github.com/raftmr/raftmr/internal/input"
	"github.com/raftmr/raftmr/internal/wire"
)

// unsplit finds a task that had to read a large file alone.
func (h stageHistory) unsplit() []Finding {
	if !h.stage.GetReadsFiles() || !h.stage.GetCompleted() || h.flags().smallerSplits == "" || !slices.ContainsFunc(h.winners, tookLong) {
		return nil
	}
	top, othersBytes := largest(h.winners)
	othersMS := (sum(h.winners, ranMS) - ranMS(top)) / int64(max(1, len(h.winners)-1))
	if !tookLong(top) || bytesIn(top) < max(notableBytes, outlier*othersBytes) || ranMS(top) < 2*othersMS {
		return nil
	}
	problem := fmt.Sprintf("%s read %s%s alone, in %s", h.taskName(top.GetTask()), words.Bytes(bytesIn(top)), fromInput(top), words.Millis(ranMS(top)))
	if len(h.winners) > 1 {
		problem += ", while the others average " + words.Bytes(othersBytes)
	}
	switch {
	case slices.ContainsFunc(h.job.GetPlan().GetNotes(), func(note string) bool { return strings.HasPrefix(note, input.UnsplitNote) }):
		advice := "Store it uncompressed, in UTF-8, or as many smaller files."
		if !h.job.IsSimple() {
			advice += " If the steps that follow are the slow part, reshuffle the records after reading them."
		}
		return found(Unsplit, problem+". Its file can't be split.", advice)
	case len(h.winners) > 1:
		return found(Unsplit, problem+".", h.flags().smallerSplits)
	default:
		return nil
	}
}

func tookLong(attempt *wire.Attempt) bool { return ranMS(attempt) >= notableMS }

// fromInput says which file an attempt read, if that is on record.
func fromInput(attempt *wire.Attempt) string {
	if name := attempt.GetStats().GetInputName(); name != "" {
		return " from " + name
	}
	return ""
}

// oneReducer finds a stage that reads others in just one task, which took most of the job's time.
func (h stageHistory) oneReducer() []Finding {
	if h.stage.GetReadsFiles() || h.stage.GetTotal() != 1 || len(h.winners) != 1 {
		return nil
	}
	only := h.winners[0]
	if !tookLong(only) || bytesIn(only) < notableBytes || 2*ranMS(only) < h.elapsedMS() || len(h.skew()) > 0 {
		return nil
	}
	work := fmt.Sprintf("took %s over all %s, which is most of the job's time.", words.Millis(ranMS(only)), words.Bytes(bytesIn(only)))
	if !h.job.IsSimple() {
		return found(OneReducer, "The only task of "+h.stageName()+" "+work,
			"If the stage writes a single file, write several. Otherwise, filter or reduce the records in an earlier step.")
	}
	return found(OneReducer, "One reducer "+work, "Unless it has to see every key, raise "+h.flags().reducers+".")
}
