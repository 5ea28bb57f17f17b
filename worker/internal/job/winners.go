package job

import (
	"context"
	"errors"
	"fmt"

	"connectrpc.com/connect"

	"github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/worker/internal/exchange"
)

// winners returns at least one page, all of one version. It outwaits any loss
// of the leader.
func (j *Job) winners(ctx context.Context, phase wire.Phase) (pages []*wire.WinnerList, err error) {
	var next uint32
	err = j.site.Cluster.OnLeader(ctx, func(ctx context.Context, leader *client.Leader) error {
		for {
			page, err := leader.Work.ListWinners(ctx, &wire.ListWinnersRequest{Job: string(j.id), Phase: phase, FromTask: next})
			if err != nil {
				return err
			}
			if len(pages) > 0 && page.GetVersion() != pages[0].GetVersion() {
				pages, next = nil, 0
				continue
			}
			pages, next = append(pages, page), next+uint32(len(page.GetWinners()))
			if !page.GetMore() {
				return nil
			}
		}
	})
	if err != nil {
		return nil, fmt.Errorf("list the winners of the %s phase: %w", phase.Word(), err)
	}
	return pages, nil
}

type versionedSources struct {
	*exchange.Sources
	version uint32
}

// mapOutput returns the places of the maps' output, as of a version or later.
func (j *Job) mapOutput(ctx context.Context, version uint32) (*exchange.Sources, error) {
	fresh := func(s versionedSources) bool { return s.version >= version }
	s, err := j.sources.getFresh(ctx, fresh, func() (s versionedSources, err error) {
		pages, err := j.winners(ctx, wire.Phase_PHASE_MAP)
		if connect.CodeOf(err) == connect.CodeAborted {
			return s, &exchange.MissingError{Cause: errors.New("some map output is being made again")}
		}
		if err != nil {
			return s, err
		}
		if s.version = pages[0].GetVersion(); !fresh(s) {
			return s, fmt.Errorf("the leader listed version %d of the maps' winners, where %d was needed", s.version, version)
		}
		s.Sources, err = exchange.NewSources(j.site.Self, pages)
		return s, err
	})
	return s.Sources, err
}
