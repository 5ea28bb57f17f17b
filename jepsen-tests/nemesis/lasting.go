package nemesis

import (
	"cmp"
	"slices"
	"time"

	"github.com/raftmr/raftmr/internal/blob/s3mock"
	"github.com/raftmr/raftmr/jepsen-tests/check"
	"github.com/raftmr/raftmr/jepsen-tests/rig"
)

// onset begins a fault, and returns a function that mends it. That function must
// be called even if the fault has missed.
type onset func(*turn) (mend func() error, err error)

// briefly makes a fault last for a number of milliseconds in a range.
func briefly(begin onset, leastMS, mostMS int) func(*turn) error {
	return func(t *turn) error {
		mend, err := begin(t)
		if err == nil {
			t.hold(leastMS, mostMS)
		}
		return cmp.Or(mend(), err)
	}
}

// lastingFault stays in force until every job of its round has ended.
type lastingFault struct {
	name  string
	begin onset
}

// OverflowScratch names the one fault that takes root, for its small disks.
const OverflowScratch = "run a job that overflows every worker's scratch"

var lastingFaults = append(lastingHangs(),
	lastingFault{"keep scratch full", fillScratch},
	lastingFault{OverflowScratch, overflowScratch},
	lastingFault{"keep workers cut off from the others", keepWorkersApart},
	lastingFault{"keep every link slow", keepLinksSlow},
	lastingFault{"keep S3 throttling", failS3(0.2, answerWith(s3mock.ErrSlowDown))},
)

func lastingHangs() (faults []lastingFault) {
	for _, step := range hangSteps {
		faults = append(faults, lastingFault{"keep a worker hung " + step.name, hang(step.match)})
	}
	return faults
}

// LastingNames lists the faults that [Plan.Lasting] can name.
func LastingNames() (names []string) {
	for _, f := range lastingFaults {
		names = append(names, f.name)
	}
	return names
}

// patience is how long a fault waits for something to strike. A lasting fault
// gets one chance in its round, and so waits longer.
func (t *turn) patience() time.Duration {
	if t.isLasting() {
		return 10 * findLimit
	}
	return 2 * findLimit
}

func (t *turn) isLasting() bool { return t.fault == t.Lasting }

// pickVictims returns the workers that a fault strikes: the first alone or, for
// half of the lasting faults, every worker but one. Other faults then keep away
// from a lasting fault's victims.
func (t *turn) pickVictims(first *rig.Node) []*rig.Node {
	victims, others := []*rig.Node{first}, except(t.Workers, first)
	if t.isLasting() {
		if t.rng.IntN(2) == 0 {
			victims, others = slices.Concat(victims, others[1:]), others[:1]
		}
		t.Workers = others
	}
	for _, victim := range victims {
		t.note("%s", victim.Name)
	}
	return victims
}

func fillScratch(t *turn) (mend func() error, err error) {
	victims := t.pickVictims(t.Workers[t.rng.IntN(len(t.Workers))])
	// A worker that is still making its data folder may rightly refuse to start on a full disk.
	if err := t.await(findLimit, victims[0].HasScratch); err != nil {
		return func() error { return nil }, err
	}
	var frees []func() error
	for _, victim := range victims {
		free, fillErr := victim.FillDisk()
		frees, err = append(frees, free), cmp.Or(err, fillErr)
	}
	return func() (err error) {
		for _, free := range frees {
			err = cmp.Or(err, free())
		}
		t.destroyed(check.RunningWork, victims...)
		return err
	}, err
}

// overflowScratch needs no mending: the cluster has to fail the job and free its scratch.
func overflowScratch(t *turn) (mend func() error, err error) {
	mend = func() error {
		t.destroyed(check.StoredWork, t.Rig.Workers...)
		return nil
	}
	if !t.Workers[0].HasSmallDisk() {
		return mend, errMissed
	}
	t.clients.SubmitOversized()
	return mend, nil
}

func keepLinksSlow(t *turn) (mend func() error, err error) {
	heal := t.delay(everyFlow)
	return func() error {
		heal()
		return nil
	}, nil
}

// keepWorkersApart leaves each victim able to reach the coordinators, and no worker.
func keepWorkersApart(t *turn) (mend func() error, err error) {
	heal := t.Network.Cut(across(t.pickVictims(t.Workers[0]), t.Rig.Workers))
	return func() error {
		heal()
		t.destroyed(check.StoredWork, t.Rig.Workers...)
		return nil
	}, nil
}
