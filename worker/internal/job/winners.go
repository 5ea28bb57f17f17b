package job

import (
	"context"
	"fmt"

	"connectrpc.com/connect"

	"github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/shuffle"
	"github.com/raftmr/raftmr/internal/shuffle/transfer"
	"github.com/raftmr/raftmr/internal/wire"
)

// wanted is what a task needs of the winners that it lists.
type wanted uint8

const (
	withOutput wanted = iota
	digestsOnly
	withParts
)

// listWinners returns at least one page, all of one version. It outwaits any loss of the leader.
func (j *Job) listWinners(ctx context.Context, read *wire.StageRead, want wanted) (pages []*wire.WinnerList, err error) {
	parts := want == withParts
	var listed uint32
	err = j.site.Cluster.OnLeader(ctx, func(ctx context.Context, leader *client.Leader) error {
		for {
			page, err := leader.Work.ListWinners(ctx, &wire.ListWinnersRequest{Job: string(j.id), Read: read, Skip: listed, Parts: parts, DigestsOnly: want == digestsOnly})
			if err != nil {
				return err
			}
			if len(pages) > 0 && page.GetVersion() != pages[0].GetVersion() {
				pages, listed = nil, 0
				continue
			}
			pages, listed = append(pages, page), listed+uint32(len(page.GetAttempts()))
			if !page.GetMore() {
				return nil
			}
		}
	})
	if err != nil {
		return nil, transient(fmt.Errorf("list the winners of stage %q: %w", read.GetStageName(), err))
	}
	// A commit must not mix the winners of two moments, whose inputs may have differed.
	if version := pages[0].GetVersion(); version < read.GetVersion() || parts && version != read.GetVersion() {
		return nil, transient(fmt.Errorf("the leader listed version %d of the winners of stage %q, where %d was needed", version, read.GetStageName(), read.GetVersion()))
	}
	return pages, nil
}

// publishers returns the attempts whose parts a commit publishes.
func (j *Job) publishers(ctx context.Context, a *Attempt) (winners []id.Attempt, err error) {
	defer a.awaitLeader()()
	for _, read := range a.assignment.GetReads() {
		pages, err := j.listWinners(ctx, read, withParts)
		if err != nil {
			return nil, err
		}
		for _, page := range pages {
			for _, attempt := range page.GetAttempts() {
				winners = append(winners, id.Attempt(attempt))
			}
		}
	}
	return winners, nil
}

// versionedSources says where the output of some of a stage's tasks is.
type versionedSources struct {
	*transfer.Sources
	version uint32
}

func (s versionedSources) suits(read *wire.StageRead) bool { return s.version >= read.GetVersion() }

// sourcesKey names a list of so many tasks at the start of a stage.
type sourcesKey struct {
	stage, tasks uint32
	want         wanted
}

// sharedSources returns the list that all the tasks here share if they read a whole
// stage, which may be of one task. It returns nil for a read of one later task.
func (j *Job) sharedSources(read *wire.StageRead, want wanted) *cell[versionedSources] {
	if read.GetFirstTask() > 0 {
		return nil
	}
	return j.sources.at(sourcesKey{read.GetStage(), read.GetTasks(), want})
}

// Prefetch asks other workers for the input of an attempt that is queued, if an
// earlier attempt has found out where that is. It doesn't wait.
func (j *Job) Prefetch(assignment *wire.Assignment) {
	for _, read := range assignment.GetReads() {
		if shared := j.sharedSources(read, withOutput); shared != nil {
			if s, ok := shared.peek(); ok && s.suits(read) {
				j.site.Peers.Prefetch(j.id, s.Sources, stageInput{read: read}.partitions())
			}
		}
	}
}

// stageInput is one input of a task.
type stageInput struct {
	versionedSources
	read *wire.StageRead
}

func (in stageInput) partitions() shuffle.Range {
	return shuffle.Range{First: int(in.read.GetFirstPartition()), Count: int(in.read.GetPartitions())}
}

// stageInputs finds each input of an attempt, as of its assignment or later.
func (j *Job) stageInputs(ctx context.Context, a *Attempt, want wanted) (inputs []stageInput, err error) {
	defer a.awaitLeader()()
	for _, read := range a.assignment.GetReads() {
		load := func() (versionedSources, error) { return j.loadSources(ctx, read, want) }
		input := stageInput{read: read}
		if shared := j.sharedSources(read, want); shared != nil {
			input.versionedSources, err = shared.getFresh(ctx, func(s versionedSources) bool { return s.suits(read) }, load)
		} else {
			input.versionedSources, err = load()
		}
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, input)
	}
	return inputs, nil
}

func (j *Job) loadSources(ctx context.Context, read *wire.StageRead, want wanted) (s versionedSources, err error) {
	pages, err := j.listWinners(ctx, read, want)
	if connect.CodeOf(err) == connect.CodeAborted {
		return s, &transfer.MissingError{Cause: transfer.ErrOutdated}
	}
	if err != nil {
		return s, err
	}
	list := make([]transfer.Source, 0, read.GetTasks())
	for _, page := range pages {
		for i, attempt := range page.GetAttempts() {
			source := transfer.Source{Task: id.Task(int(read.GetFirstTask()) + len(list)), Attempt: id.Attempt(attempt), Digest: page.GetDigests()[i]}
			if len(source.Digest) > 0 && want == withOutput {
				holder := page.GetWorkers()[page.GetHolders()[i]]
				source.Worker, source.Address = id.Worker(holder.GetId()), holder.GetAddress()
			}
			list = append(list, source)
		}
	}
	return versionedSources{transfer.NewSources(j.site.Self, read.GetStageName(), list), pages[0].GetVersion()}, nil
}

// outdated reports whether the leader says that an input's winners have changed
// since they were listed. It asks for the page past the last task, which is empty.
func (j *Job) outdated(ctx context.Context, input stageInput) bool {
	var page *wire.WinnerList
	err := j.site.Cluster.OnLeader(ctx, func(ctx context.Context, leader *client.Leader) (err error) {
		page, err = leader.Work.ListWinners(ctx, &wire.ListWinnersRequest{Job: string(j.id), Read: input.read, Skip: input.read.GetTasks()})
		return err
	})
	return connect.CodeOf(err) == connect.CodeAborted || (err == nil && page.GetVersion() > input.version)
}
