package scale_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"connectrpc.com/connect"

	"github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/fsm"
	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
	"github.com/raftmr/raftmr/internal/wire"
)

func TestAJobWithTooManyTasksIsRefused(t *testing.T) {
	t.Parallel()
	input := ct.WriteFiles(t, map[string]string{"a": strings.Repeat("a\n", wire.MaxMaps)})
	job := []string{"run", "sort", "--input", input, "--output", filepath.Join(t.TempDir(), "out")}
	ct.Run(t, ct.Command(t, append(job, "--reducers", fmt.Sprint(wire.MaxReduces+1))...)).Expect(t, 2, "--reducers")
	ct.Run(t, ct.Command(t, append(job, "--split-size", "1")...)).Expect(t, 1, "more than 1,000,000 map tasks")
}

func TestRequestsPastALimitAreRefused(t *testing.T) {
	t.Parallel()
	c := ct.Start(t, 1, 0)
	api, ctx := clientOf(t, c), ct.Context(t)
	large := newSpec()
	large.Name = string(make([]byte, wire.MaxSpecBytes))
	wantExhausted(ctx, t, api, large)

	var users sync.WaitGroup
	for range 50 {
		users.Go(func() {
			for range fsm.MaxLiveJobs / 50 {
				if _, err := api.Submit(ctx, newSpec()); err != nil {
					t.Error(err)
				}
			}
		})
	}
	users.Wait()
	wantExhausted(ctx, t, api, newSpec())
	output := filepath.Join(t.TempDir(), "out")
	ct.Run(t, c.Command(ctx, "run", "sort", "--input", ct.WriteFiles(t, map[string]string{"a": "a\n"}), "--output", output)).Expect(t, 1, "limit of 1000 unfinished jobs")
	if left := ct.Names(t, filepath.Dir(output)); len(left) > 0 {
		t.Errorf("a refused job left %v", left)
	}
}

func wantExhausted(ctx context.Context, t *testing.T, api *client.Client, spec *wire.JobSpec) {
	t.Helper()
	_, err := api.Submit(ctx, spec)
	if refusal, ok := errors.AsType[*client.Refusal](err); !ok || refusal.Code != connect.CodeResourceExhausted {
		t.Errorf("got %v, want a refusal", err)
	}
}
