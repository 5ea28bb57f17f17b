package input

import (
	"context"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/raftmr/raftmr/internal/manifest"
	"github.com/raftmr/raftmr/internal/plan"
	"github.com/raftmr/raftmr/internal/taskproto"
	"github.com/raftmr/raftmr/internal/wire"
)

// Program plans a job's first stages, as a planning task does.
type Program func(taskproto.Planning) (taskproto.Planned, error)

// NewPlan asks a job's program for its stages, and cuts each of its sources into splits.
// It lists the input first if the client didn't. Slots counts those of the whole
// cluster, or is 0 if unknown; it never changes the job's output.
func NewPlan(ctx context.Context, job *manifest.Manifest, slots int, staging Staging, program Program) (*Plan, error) {
	p, err := emptyPlan(job)
	if err != nil {
		return nil, err
	}
	if p.listed {
		if p.input.Files, err = List(ctx, job.Input); err != nil {
			return nil, err
		}
	}
	p.Listed, p.Slots = slices.Clone(p.input.Files), slots
	if err := p.identify(ctx, staging); err != nil {
		return nil, err
	}
	if err := p.checkColumns(); err != nil {
		return nil, err
	}
	planned, err := program(p.Planning(job))
	if err != nil {
		return nil, err
	}
	p.Plan, p.vouched, p.Notes = planned.Plan, p.vouched || planned.FilePerTask, append(p.Notes, planned.Notes...)
	for _, stage := range p.Stages {
		if stage.Tasks > wire.MaxReduces {
			return nil, badf("%d reducers are more than the limit of %s", stage.Tasks, humanize.Comma(wire.MaxReduces))
		}
	}
	sources, err := planned.SourcesOf(p.input.InputNames())
	if err != nil {
		return nil, badf("%w", err)
	}
	if name := p.options.Format; name != "" && !slices.ContainsFunc(sources, func(s taskproto.Source) bool { return s.Format == "" || s.Format == name }) {
		return nil, badf("the job's code chooses the format of each input, and reads none as %s; leave out --format", name)
	}
	for i, spec := range sources {
		source := p.addSource(spec)
		source.publishes = slices.ContainsFunc(p.Stages, func(s plan.Stage) bool { return s.ReadsFiles && s.Source == i && s.Publishes })
		if err := source.checkContent(ctx, &p.listing); err != nil {
			return nil, err
		}
		if err := source.checkContainers(ctx); err != nil {
			return nil, err
		}
		if err := source.cut(ctx, planned, slots); err != nil {
			return nil, err
		}
		for _, note := range source.notes {
			if !slices.Contains(p.Notes, note) {
				p.Notes = append(p.Notes, note)
			}
		}
	}
	return p, p.CountTasks(p.Stages)
}

// CountTasks gives each stage that reads files a task for each split of its source.
func (p *Plan) CountTasks(stages []plan.Stage) error {
	for i := range stages {
		stage := &stages[i]
		if stage.Source < 0 || stage.Source >= len(p.Sources) {
			return badf("the stage %q reads source %d, which the job's first plan doesn't name", stage.Name, stage.Source)
		}
		source := p.Sources[stage.Source]
		if stage.JoinedSplits = source.joined; stage.ReadsFiles {
			stage.Tasks = source.Maps()
		}
	}
	return nil
}
