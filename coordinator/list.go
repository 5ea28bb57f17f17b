package coordinator

import (
	"context"
	"slices"
	"strings"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/wire"
)

func (j jobs) ListJobs(ctx context.Context, request *wire.ListJobsRequest) (*wire.JobList, error) {
	return query(ctx, j.Coordinator, func(l *leader, state *fsm.State) (*wire.JobList, error) {
		list := &wire.JobList{}
		for _, job := range slices.Backward(state.Jobs()) {
			if !matches(job, request) {
				continue
			}
			full := request.GetLimit() > 0 && len(list.Jobs) >= int(request.GetLimit())
			if full && (job.GetState().Ended() || !request.GetAllUnfinished()) {
				list.More = true
			} else {
				list.Jobs = append(list.Jobs, l.summary(job))
			}
		}
		return list, nil
	})
}

func matches(job *fsm.Job, request *wire.ListJobsRequest) bool {
	if state := request.GetState(); state != wire.JobState_JOB_STATE_UNSPECIFIED && state != job.GetState() {
		return false
	}
	spec, search := job.GetSpec(), strings.ToLower(request.GetSearch())
	return search == "" || slices.ContainsFunc(append([]string{spec.GetId(), spec.GetName(), spec.GetProgram(), spec.GetOutput()}, spec.GetInputs()...),
		func(text string) bool { return strings.Contains(strings.ToLower(text), search) })
}
