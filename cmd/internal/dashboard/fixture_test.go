package dashboard_test

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/raftmr/raftmr/cmd/internal/dashboard"
	"github.com/raftmr/raftmr/coordinator"
	"github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/internal/certs"
	"github.com/raftmr/raftmr/internal/cluster/clustertest"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/store"
)

func TestMain(m *testing.M) { clustertest.Main(m) }

// fixture is a dashboard of a real coordinator whose workers only report, which
// makes jobs of any size and shape cheap.
type fixture struct {
	testing.TB
	url            string
	client, worker *client.Client
	running        sync.WaitGroup
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{TB: t}
	identities, err := certs.Ephemeral()
	f.must(err)
	listener, err := net.Listen("tcp", dashboard.AnyPort)
	f.must(err)
	address := listener.Addr().String()
	node, err := coordinator.Start(store.Config{
		Name: "n1", Peers: []store.Peer{{Name: "n1", Address: address}}, Listener: listener, Dir: t.TempDir(), Identity: identities[certs.Coordinator],
	})
	f.must(err)
	t.Cleanup(func() { f.must(node.Close()) })
	connect := func(role certs.Role) *client.Client {
		c, err := client.New(client.Config{Addresses: []string{address}, Identity: identities[role]})
		f.must(err)
		t.Cleanup(c.Close)
		return c
	}
	f.client, f.worker = connect(certs.Client), connect(certs.Worker)
	server, err := dashboard.Listen(dashboard.AnyPort)
	f.must(err)
	f.url = server.URL()
	f.running.Go(func() { _ = server.Serve(t.Context(), f.client, "--cluster c:1") })
	t.Cleanup(f.running.Wait)
	return f
}

// addWorker joins a worker that plans every job as given, and lets shape decide
// each result. An attempt that shape leaves without an outcome runs for ever, and
// says that it has read all its input.
func (f *fixture) addWorker(name string, slots uint32, plan *wire.PlanSummary, shape func(*wire.Assignment, *wire.Result)) {
	f.running.Go(func() {
		_ = f.worker.OnLeader(f.Context(), func(ctx context.Context, leader *client.Leader) error {
			stream, err := leader.Work.Attend(ctx)
			if err != nil {
				return err
			}
			defer stream.CloseResponse() //nolint:errcheck // The test is over.
			defer stream.CloseRequest()  //nolint:errcheck
			_ = stream.Send(&wire.Report{Hello: &wire.Hello{Worker: &wire.WorkerInfo{Id: name, Name: name, Slots: slots, Address: "127.0.0.1:0"}}})
			reports := make(chan *wire.Report, 1<<16)
			go func() {
				for err := error(nil); err == nil && ctx.Err() == nil; {
					select {
					case report := <-reports:
						err = stream.Send(report)
					case <-time.After(time.Second):
						err = stream.Send(&wire.Report{})
					case <-ctx.Done():
						err = stream.CloseRequest()
					}
				}
			}()
			for {
				orders, err := stream.Receive()
				if err != nil {
					return err
				}
				reports <- obey(orders, plan, shape)
			}
		})
	})
}

func obey(orders *wire.Orders, plan *wire.PlanSummary, shape func(*wire.Assignment, *wire.Result)) *wire.Report {
	report := &wire.Report{}
	for _, task := range orders.GetAssign() {
		result := &wire.Result{Job: task.GetJob(), Attempt: task.GetAttempt(), Outcome: wire.Outcome_OUTCOME_SUCCEEDED, Plan: plan, Stats: &wire.Stats{}}
		if shape(task, result); result.GetOutcome() == wire.Outcome_OUTCOME_UNSPECIFIED {
			report.Started = append(report.Started, &wire.Started{Job: task.GetJob(), Attempt: task.GetAttempt()})
			report.Progress = append(report.Progress, &wire.Progress{Job: task.GetJob(), Attempt: task.GetAttempt(), Fraction: 1})
		} else {
			report.Results = append(report.Results, result)
		}
	}
	return report
}

const secretStaging = "/data/.secret-staging"

// submitSpec fills in what every job needs.
func (f *fixture) submitSpec(spec *wire.JobSpec) id.Job {
	job := id.NewJob()
	spec.Id, spec.Output, spec.Staging, spec.MaxMapAttempts = string(job), "/"+string(job)+"/"+spec.GetName(), secretStaging, 2
	_, err := f.client.Submit(f.Context(), spec)
	f.must(err)
	return job
}

func (f *fixture) submit(name string, after ...string) id.Job {
	return f.submitSpec(&wire.JobSpec{Name: name, Program: name, Inputs: []string{name}, After: after})
}

func (f *fixture) page(job id.Job) string { return f.url + "#/jobs/" + string(job) }

// finish runs a job to its end.
func (f *fixture) finish(name string) id.Job {
	job := f.submit(name)
	_, err := f.client.Wait(f.Context(), job, nil)
	f.must(err)
	return job
}

type reply struct {
	status int
	header http.Header
	body   string
}

// request takes headers as pairs of name and value, and follows no redirect.
func (f *fixture) request(method, url string, headers ...string) reply {
	f.Helper()
	request, err := http.NewRequestWithContext(f.Context(), method, url, nil)
	f.must(err)
	for ; len(headers) > 0; headers = headers[2:] {
		request.Header.Set(headers[0], headers[1])
	}
	request.Host = request.Header.Get("Host")
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	f.must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	f.must(err)
	return reply{response.StatusCode, response.Header, string(body)}
}

// update is the part of a job's reply that tests read.
type update struct {
	State string
	Maps  struct{ Done, Running int }
	Spans []struct {
		ID    int
		State string
	}
}

func (f *fixture) update(job id.Job, after int, open string) (u update) {
	f.Helper()
	f.must(json.Unmarshal([]byte(f.request(http.MethodGet, f.url+"api/jobs/"+string(job)+"?after="+strconv.Itoa(after)+"&open="+open).body), &u))
	return u
}
