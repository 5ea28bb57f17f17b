package dashboard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"connectrpc.com/connect"
	"golang.org/x/sync/singleflight"

	"github.com/raftmr/raftmr/cmd/internal/report"
	"github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// api answers the page's questions from whichever coordinator leads.
type api struct {
	// life ends when the dashboard does.
	life   context.Context
	client *client.Client
	// flags complete the commands that the page suggests.
	flags         report.ClusterFlags
	histories     histories
	cancellations singleflight.Group
}

func (a *api) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /api/cluster", answer(a.flags, a.cluster))
	mux.Handle("GET /api/jobs", answer(a.flags, a.jobs))
	mux.Handle("GET /api/jobs/{job}", answer(a.flags, a.job))
	mux.Handle("GET /api/jobs/{job}/attempts/{attempt}", answer(a.flags, a.log))
	mux.Handle("POST /api/jobs/{job}/cancel", answer(a.flags, a.cancel))
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, web, "web/index.html") })
	mux.HandleFunc("GET /{file}", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, web, "web/"+r.PathValue("file")) })
	return mux
}

// answer sends f's reply as JSON, or its error as text. The page asks again
// only after 503.
func answer[Reply any](flags report.ClusterFlags, f func(*http.Request) (Reply, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply, err := f(r)
		refusal, refused := errors.AsType[*client.Refusal](err)
		switch {
		case err == nil:
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(reply)
		case !refused:
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		case refusal.Code == connect.CodeNotFound:
			http.Error(w, flags.Complete(err.Error()), http.StatusNotFound)
		default:
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	})
}

// clusterUpdate and jobsUpdate each have a hint, which is shown in place of an empty list.
type clusterUpdate struct {
	report.Cluster
	Hint string `json:"hint"`
}

type jobsUpdate struct {
	report.JobList
	Hint string `json:"hint"`
	// More means that the limit left some jobs out. It never leaves out an unfinished one.
	More bool `json:"more"`
}

func (a *api) cluster(r *http.Request) (clusterUpdate, error) {
	return clusterUpdate{report.Inspect(r.Context(), a.client), a.flags.Complete(report.NoWorkers)}, nil
}

func (a *api) jobs(r *http.Request) (jobsUpdate, error) {
	list, err := a.client.FindJobs(r.Context(), &wire.ListJobsRequest{
		Limit: number(r.FormValue("limit")), AllUnfinished: true, Search: strings.TrimSpace(r.FormValue("search")),
		State: wire.JobState(wire.JobState_value["JOB_STATE_"+strings.ToUpper(r.FormValue("state"))]),
	})
	return jobsUpdate{report.NewJobList(list.GetJobs()), a.flags.Complete(report.NoJobs), list.GetMore()}, err
}

func (a *api) log(r *http.Request) (report.Log, error) {
	known, err := a.histories.refresh(r.Context(), a.client, id.Job(r.PathValue("job")))
	if err != nil {
		return report.Log{}, err
	}
	attempt := known.attempt(number(r.PathValue("attempt")))
	if attempt == nil {
		return report.Log{}, &client.Refusal{Code: connect.CodeNotFound, Message: fmt.Sprintf("the job has no attempt %s on record", r.PathValue("attempt"))}
	}
	log, err := report.FetchLog(r.Context(), a.client, known.status, attempt)
	log.Stderr = report.Text(log.Stderr)
	return log, err
}

// number reads a count or an id, for all of which 0 means none.
func number(text string) uint32 {
	n, _ := strconv.ParseUint(text, 10, 32)
	return uint32(n)
}
