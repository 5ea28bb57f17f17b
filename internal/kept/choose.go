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
	"github.com/raftmr/raftmr/internal/plan"
)

const (
	// RedoNone is the value of --redo that reuses every stage.
	RedoNone = "none"
	// AllStages is the limit of work that may be reused whole.
	AllStages = math.MaxInt32
	// shownSteps is how many names of stages or steps a message lists.
	shownSteps = 40
)

// Choice is the work that a run resumes from.
type Choice struct {
	Earlier []manifest.Earlier
	// Slots is as in manifest.Reuse.
	Slots int
	// Limit is the number of the first stage that runs again, or AllStages if none does.
	// Redone is the name of the stage that --redo has chosen, if any.
	Limit  int
	Redone string
}

// Choose decides what a run with the given code may reuse of an output's works, which
// are newest first. Redo is the value of --redo.
//
// The run goes on from the newest work, and from whatever that run was allowed to reuse.
// If its own code is different, only the user can say which stages still hold.
func Choose(ctx context.Context, works []*Work, code fingerprint.Sum, redo string) (choice Choice, err error) {
	if choice.Limit = AllStages; len(works) == 0 {
		return choice, nil
	}
	newest := works[0]
	works = slices.DeleteFunc(slices.Clone(works), func(work *Work) bool { return newest.limitOn(work) == 0 })
	if redo != "" || code != newest.Code {
		stages, firstUnnamed, err := stageLabels(ctx, works)
		if err != nil {
			return choice, fmt.Errorf("reading the kept work: %w", err)
		}
		if redo != RedoNone {
			if choice.Limit, choice.Redone, err = findStage(stages, redo, newest.Output); err != nil {
				return choice, err
			}
		}
		// A stage whose name is lost may be the one that the user means, or would have named.
		choice.Limit = min(choice.Limit, firstUnnamed)
	}
	choice.Slots = newest.Slots
	for _, work := range works {
		choice.Earlier = append(choice.Earlier, manifest.Earlier{Staging: work.Staging, Stages: min(newest.limitOn(work), choice.Limit)})
	}
	return choice, nil
}

// limitOn returns how many of another work's stages this work's job could reuse.
func (w *Work) limitOn(other *Work) int {
	if other.Staging == w.Staging {
		return AllStages
	}
	for _, earlier := range w.Earlier {
		if earlier.Staging == other.Staging {
			return earlier.Stages
		}
	}
	return 0
}

// findStage returns the first stage that matches a name. Without a name, it returns the error that asks for one.
func findStage(stages map[int]plan.Labels, name, output string) (number int, found string, err error) {
	var shown []string
	for _, number := range slices.Sorted(maps.Keys(stages)) {
		labels := stages[number]
		if name != "" && labels.Match(name) {
			return number, labels[0], nil
		}
		for _, label := range labels[min(1, len(labels)-1):] {
			if quoted := fmt.Sprintf("%q", label); !slices.Contains(shown, quoted) {
				shown = append(shown, quoted)
			}
		}
	}
	if len(shown) > shownSteps {
		shown = append(shown[:shownSteps], "…")
	}
	choices := fmt.Sprintf("The kept work ran %s. If your change affects none of those, give --redo %s.", strings.Join(shown, ", "), RedoNone)
	if name != "" {
		return 0, "", fmt.Errorf("--redo: no stage or step is called %q.\n%s", name, choices)
	}
	return 0, "", fmt.Errorf("the job's code, shipped files or parameters have changed since the run that kept work for %s.\n"+
		"Add --redo STAGE to name the first stage or step that must run again, or leave out --resume to start from the beginning.\n%s", output, choices)
}

// stageLabels returns the labels of all the stages that were planned, by their numbers.
// A name has line numbers in it, so the newest run's names count. FirstUnnamed is the
// first stage that has checkpoints but whose plan has none, or else AllStages.
func stageLabels(ctx context.Context, works []*Work) (stages map[int]plan.Labels, firstUnnamed int, err error) {
	stages, saved := map[int]plan.Labels{}, map[int]bool{}
	add := func(first int, names []plan.Labels) {
		for i, name := range names {
			stages[first+i] = name
		}
	}
	for _, work := range slices.Backward(works) {
		add(0, work.Stages)
		entries, err := work.Store().List(ctx)
		var plans []*checkpoint.Entry
		for _, entry := range entries {
			if entry.Stage == checkpoint.Planning {
				plans = append(plans, entry)
			} else {
				saved[entry.Stage] = true
			}
		}
		if err == nil {
			err = work.Store().Visit(ctx, plans, func(_ checkpoint.Key, records []*checkpoint.Record) bool {
				for _, record := range records {
					add(record.FirstStage, record.Stages)
				}
				return true
			})
		}
		if err != nil {
			return nil, 0, err
		}
	}
	firstUnnamed = AllStages
	for number := range saved {
		if _, named := stages[number]; !named {
			firstUnnamed = min(firstUnnamed, number)
		}
	}
	return stages, firstUnnamed, nil
}

// Folders returns the staging folders of the works' jobs.
func Folders(works []*Work) (folders []string) {
	for _, work := range works {
		folders = append(folders, work.Staging)
	}
	return folders
}
