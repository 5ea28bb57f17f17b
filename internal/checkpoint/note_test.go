package checkpoint_test

import (
	"context"
	"errors"
	"net/http"
	"testing"

	"github.com/raftmr/raftmr/internal/blob/s3test"
	"github.com/raftmr/raftmr/internal/checkpoint"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/manifest"
	"github.com/raftmr/raftmr/internal/staging"
)

func TestANoteThatComesAfterItsJobStaysOnlyWithKeptWork(t *testing.T) {
	for _, isKept := range []bool{false, true} {
		bucket := s3test.NewMock(t)
		// The area has no manifest, so its job has ended.
		area, err := staging.NewArea("", id.NewJob(), bucket.URL+"/out")
		if err != nil {
			t.Fatal(err)
		}
		store, want := checkpoint.ForJob(area, manifest.Encryption{}), 0
		if isKept {
			err, want = store.WriteSummary(t.Context(), checkpoint.Summary{Tasks: 1}), 2
		}
		// The worker hears of the job's end while the note is on its way.
		ctx, stop := context.WithCancel(t.Context())
		bucket.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if r.Method == http.MethodPut {
				stop()
			}
			server.ServeHTTP(w, r)
		})
		late := store.WriteNote(ctx, checkpoint.Note{})
		if stop(); err != nil || !errors.Is(late, staging.ErrFenced) || len(bucket.Objects()) != want {
			t.Errorf("with kept work %t: the errors are %v and %v, and %d objects stay, want %d", isKept, err, late, len(bucket.Objects()), want)
		}
	}
}
