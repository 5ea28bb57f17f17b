package dashboard

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"connectrpc.com/connect"

	"github.com/raftmr/raftmr/cmd/internal/report"
	"github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/internal/id"
)

// api answers the page's questions from whichever coordinator leads.
type api struct {
	client    *client.Client
	histories histories
}

func routes(c *client.Client) http.Handler {
	a := &api{client: c}
	mux := http.NewServeMux()
	mux.Handle("GET /api/cluster", answer(a.cluster))
	mux.Handle("GET /api/jobs", answer(a.jobs))
	mux.Handle("GET /api/jobs/{job}", answer(a.job))
	mux.Handle("GET /api/jobs/{job}/attempts/{attempt}", answer(a.log))
	mux.Handle("POST /api/jobs/{job}/cancel", answer(a.cancel))
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, web, "web/index.html") })
	mux.HandleFunc("GET /{file}", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, web, "web/"+r.PathValue("file")) })
	return mux
}

// answer sends f's reply as JSON, or its error as text. The page asks again
// only after 503.
func answer[Reply any](f func(*http.Request) (Reply, error)) http.Handler {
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
			http.Error(w, err.Error(), http.StatusNotFound)
		default:
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	})
}

func (a *api) cluster(r *http.Request) (report.Cluster, error) {
	return report.Inspect(r.Context(), a.client), nil
}

func (a *api) jobs(r *http.Request) (report.JobList, error) {
	jobs, err := a.client.Jobs(r.Context(), number(r.FormValue("limit")))
	return report.NewJobList(jobs), err
}

func (a *api) cancel(r *http.Request) (report.Job, error) {
	status, err := a.client.Cancel(r.Context(), id.Job(r.PathValue("job")))
	return report.NewJob(status), err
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
