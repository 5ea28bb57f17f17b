package kept

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/raftmr/raftmr/internal/checkpoint"
	"github.com/raftmr/raftmr/internal/fingerprint"
	"github.com/raftmr/raftmr/internal/manifest"
)

const (
	// RedoNone is the value of --redo that reuses every stage.
	RedoNone = "none"
	// AllStages is the limit of work that may be reused whole.
	AllStages = math.MaxInt32
	// shownStages is how many names of stages a message lists.
	shownStages = 12
)

// Choice is the work that a run resumes from.
type Choice struct {
	Earlier []manifest.Earlier
	// Slots is as in manifest.Reuse.
	Slots int
	// Limit is the number of the first stage that runs again, and Redone is its name.
	// If none does, they are AllStages and "".
	Limit  int
	Redone string
}

// Choose decides what a run with the given code may reuse of an output's works, which
// are newest first. Redo is the value of --redo.
//
// The run goes on from the newest work. It takes all the work that was done with that
// one's code, and whatever those runs were allowed to reuse. If its own code is
// different, only the user can say which stages the change leaves as they were.
func Choose(ctx context.Context, works []*Work, code fingerprint.Sum, redo string) (choice Choice, err error) {
	if choice.Limit = AllStages; len(works) == 0 {
		return choice, nil
	}
	newest := works[0]
	limits := map[string]int{}
	lower := func(folder string, stages int) {
		if limit, found := limits[folder]; !found || stages < limit {
			limits[folder] = stages
		}
	}
	for _, work := range works {
		if work.Code == newest.Code {
			lower(work.Staging, AllStages)
			for _, earlier := range work.Earlier {
				lower(earlier.Staging, earlier.Stages)
			}
		}
	}
	works = slices.DeleteFunc(slices.Clone(works), func(work *Work) bool {
		_, approved := limits[work.Staging]
		return !approved
	})
	if redo != RedoNone && (redo != "" || code != newest.Code) {
		if choice.Limit, choice.Redone, err = findStage(ctx, works, redo); err != nil {
			return choice, err
		}
	}
	choice.Slots = newest.Slots
	for _, work := range works {
		choice.Earlier = append(choice.Earlier, manifest.Earlier{Staging: work.Staging, Stages: min(limits[work.Staging], choice.Limit)})
	}
	return choice, nil
}

// findStage returns the first stage with the given name or, if there is none, the first
// whose name contains it. Without a name, it returns the error that asks for one.
func findStage(ctx context.Context, works []*Work, name string) (number int, found string, err error) {
	stages, err := stageNames(ctx, works)
	if err != nil {
		return 0, "", fmt.Errorf("reading the kept work: %w", err)
	}
	numbers := slices.Sorted(maps.Keys(stages))
	var shown []string
	for _, number := range numbers {
		if quoted := fmt.Sprintf("%q", stages[number]); !slices.Contains(shown, quoted) {
			shown = append(shown, quoted)
		}
	}
	if len(shown) > shownStages {
		shown = append(shown[:shownStages], "…")
	}
	choices := fmt.Sprintf("The stages of the kept work are %s. If the change affects none of them, give --redo %s.", strings.Join(shown, ", "), RedoNone)
	if name == "" {
		return 0, "", fmt.Errorf("the job's code or parameters have changed since the run that kept work for %s.\n"+
			"Add --redo STAGE to name the first stage that must run again, or leave out --resume to start from the beginning.\n%s", works[0].Output, choices)
	}
	for _, matches := range []func(stage, name string) bool{func(stage, name string) bool { return stage == name }, strings.Contains} {
		for _, number := range numbers {
			if matches(stages[number], name) {
				return number, stages[number], nil
			}
		}
	}
	return 0, "", fmt.Errorf("--redo: no stage is called %q.\n%s", name, choices)
}

// stageNames returns the names of all the stages that were planned, by their numbers.
// A name has line numbers in it, so the newest run's names count.
func stageNames(ctx context.Context, works []*Work) (map[int]string, error) {
	stages := map[int]string{}
	add := func(first int, names []string) {
		for i, name := range names {
			stages[first+i] = name
		}
	}
	for _, work := range slices.Backward(works) {
		add(0, work.Stages)
		entries, err := work.Store().ListStage(ctx, checkpoint.Planning)
		if err == nil {
			err = work.Store().Visit(ctx, entries, func(_ checkpoint.Key, records []*checkpoint.Record) bool {
				for _, record := range records {
					add(record.FirstStage, record.Stages)
				}
				return true
			})
		}
		if err != nil {
			return nil, err
		}
	}
	return stages, nil
}

// Compact discards the works that hold no checkpoint, if the newest has resumed from
// them and so carries their notes on. It returns the rest. Otherwise a command that is
// repeated until it succeeds would leave a folder for each try.
func Compact(ctx context.Context, works []*Work) []*Work {
	if len(works) == 0 {
		return nil
	}
	carried := works[0].Earlier
	return slices.DeleteFunc(works, func(work *Work) bool {
		return !work.Unfinished && work.Bytes == 0 && slices.ContainsFunc(carried, func(e manifest.Earlier) bool { return e.Staging == work.Staging }) &&
			Discard(ctx, work.Area) == nil
	})
}

// Folders returns the staging folders of the works' jobs.
func Folders(works []*Work) (folders []string) {
	for _, work := range works {
		folders = append(folders, work.Staging)
	}
	return folders
}
