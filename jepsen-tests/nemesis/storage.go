package nemesis

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"github.com/raftmr/raftmr/internal/blob/s3mock"
	"github.com/raftmr/raftmr/jepsen-tests/check"
	"github.com/raftmr/raftmr/jepsen-tests/rig"
)

var storageFaults = []fault{
	{"cut the power to committed output", 4, 0, cutPowerToOutput},
	{"throttle S3", 2, costsWork, briefly(failS3(0.7, answerWith(s3mock.ErrSlowDown)), 100, 800)},
	{"refuse access to S3", 1, costsWork, briefly(failS3(1, answerWith(s3mock.ErrAccessDenied)), 20, 400)},
	{"lose S3's replies", 2, costsWork, briefly(failS3(0.5, loseReply), 20, 400)},
	{"expire S3's uploads", 1, costsWork, expireUploads},
}

// cutPowerToOutput drops whatever was not synced from the outputs of the jobs
// that have succeeded. It waits for a fresh success, because the next job's
// commit syncs the same parent folder, and would hide a missing sync.
func cutPowerToOutput(t *turn) (err error) {
	earlier := t.clients.TakePublished()
	var fresh []string
	_ = t.await(findLimit, func() bool {
		fresh = t.clients.TakePublished()
		return len(fresh) > 0
	})
	if len(earlier)+len(fresh) == 0 {
		return errMissed
	}
	for _, output := range append(fresh, earlier...) {
		t.note("%s", output)
		err = errors.Join(err, t.Storage.Revert(output))
	}
	return err
}

func answerWith(refusal s3mock.Error) rig.S3Fault {
	return func(w http.ResponseWriter, r *http.Request, _ http.Handler) { refusal.ServeHTTP(w, r) }
}

// loseReply lets a request take effect, and then breaks its connection.
func loseReply(_ http.ResponseWriter, r *http.Request, server http.Handler) {
	server.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

// failS3 does a fault to a share of all requests. It begins with the first that it hits.
func failS3(share float64, fail rig.S3Fault) onset {
	return func(t *turn) (mend func() error, err error) {
		var struck atomic.Bool
		lift := t.S3.Inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if rand.Float64() >= share {
				server.ServeHTTP(w, r)
				return
			}
			struck.Store(true)
			fail(w, r, server)
		})
		return func() error {
			lift()
			if struck.Load() {
				t.destroyedAt(check.S3, check.RunningWork)
			}
			return nil
		}, t.await(t.patience(), struck.Load)
	}
}

func expireUploads(t *turn) error {
	missed := t.await(findLimit, func() bool { return len(t.S3.ExpireUploads()) > 0 })
	if missed == nil {
		t.destroyedAt(check.S3, check.StoredWork)
	}
	return missed
}
