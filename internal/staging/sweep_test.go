package staging

import (
	"context"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/raftmr/raftmr/internal/id"
)

func (p place) ageLease(created *Created, age time.Duration) {
	renewed := time.Now().Add(-age)
	b, err := created.backend()
	check(p.t, err)
	if b, ok := b.(*bucket); ok {
		check(p.t, b.putJSON(p.t.Context(), leaseName, bucketLease{created.Output, renewed}))
		return
	}
	check(p.t, os.Chtimes(created.path(leaseName), renewed, renewed))
}

func TestSweepTakesOnlyWhatNobodyNeeds(t *testing.T) {
	const old = leaseTerm + time.Hour
	unreachable := errors.New("no leader")
	cases := []struct {
		name        string
		cluster     id.Cluster
		clientLives bool
		otherHost   bool
		age         time.Duration
		live        bool
		liveErr     error
		// S3 has no locks, so it goes by age where files go by the lock.
		sweptFiles, sweptS3 bool
	}{
		{name: "running embedded", clientLives: true},
		{name: "embedded, just died", sweptFiles: true},
		{name: "embedded, long dead", age: old, sweptFiles: true, sweptS3: true},
		{name: "embedded on another host", otherHost: true, age: time.Hour},
		{name: "embedded on another host, long dead", otherHost: true, age: old, sweptFiles: true, sweptS3: true},
		{name: "client still submitting", cluster: testCluster, clientLives: true, age: time.Hour},
		{name: "submission may be in flight", cluster: testCluster},
		{name: "client died before submitting", cluster: testCluster, age: old, sweptFiles: true, sweptS3: true},
		{name: "detached and live", cluster: testCluster, age: old, live: true},
		{name: "cluster doesn't answer", cluster: testCluster, age: old, liveErr: unreachable},
		{name: "another cluster's", cluster: "c2", age: old},
	}
	eachStore(t, func(t *testing.T, fresh func(*testing.T) place) {
		for _, c := range cases {
			p := fresh(t)
			request := p.request()
			request.Cluster = c.cluster
			created, job := p.stage(request)
			check(t, attempt(t.Context(), job, 1, tree{"part-0": "x"}))
			if !c.clientLives {
				created.Release()
			}
			if c.otherHost && p.bucket == nil {
				check(t, os.WriteFile(created.path(leaseName), []byte("another host"), 0o600))
			}
			p.ageLease(created, c.age)

			err := Sweep(t.Context(), p.root+"/next", testCluster, func(_ context.Context, job id.Job) (bool, error) {
				return c.live && job == request.Job, c.liveErr
			})
			_, openErr := created.Open(t.Context(), created.ManifestSHA256)
			want := map[bool]bool{true: c.sweptFiles, false: c.sweptS3}[p.bucket == nil]
			if (openErr != nil) != want || !errors.Is(err, c.liveErr) {
				t.Errorf("%s: sweeping gave %v, and opening %v", c.name, err, openErr)
			}
			if want {
				p.holdsOnly(nil)
			}
		}
	})
}

func TestSweepKeepsAPublishedOutput(t *testing.T) {
	eachStore(t, func(t *testing.T, fresh func(*testing.T) place) {
		p := fresh(t)
		request := p.request()
		request.Cluster = ""
		created, job := p.stage(request)
		check(t, runAttempts(t.Context(), job, ""))
		check(t, created.Commit(t.Context(), winners))
		created.Release()
		p.ageLease(created, 2*leaseTerm)
		check(t, Sweep(t.Context(), created.Output, "", nil))
		p.holdsOnly(outputOf(""))
	})
}

func TestSweepTakesTheStagingOfAClientThatDiedWhileTakingItsLease(t *testing.T) {
	p := localPlace(t)
	request := p.request()
	created, _ := p.stage(request)
	created.Release()
	check(t, os.RemoveAll(created.Staging))
	check(t, os.Mkdir(created.Staging, private))
	check(t, os.WriteFile(created.path(leaseName), nil, 0o600))
	noJobs := func(context.Context, id.Job) (bool, error) { return false, nil }
	check(t, Sweep(t.Context(), created.Output, request.Cluster, noJobs))
	if _, err := os.Stat(created.Staging); err != nil {
		t.Fatalf("staging whose client may be about to take its lease: %v", err)
	}
	check(t, os.Chtimes(created.shell(), time.Time{}, time.Now().Add(-2*submitGrace)))
	check(t, Sweep(t.Context(), created.Output, request.Cluster, noJobs))
	p.holdsOnly(nil)
}
