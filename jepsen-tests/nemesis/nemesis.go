// Package nemesis does faults to a rig. Every fault mends what it broke before
// it returns, and counts only if it struck.
//
// Faults come in lanes. One lane's follow each other, and different lanes' may
// overlap. So any node may be down, but a disk is lost only while all the
// others are sound, which is what Raft assumes.
package nemesis

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/raftmr/raftmr/jepsen-tests/rig"
	"github.com/raftmr/raftmr/jepsen-tests/workload"
)

// KillLeader names the fault that a soak has its own quota of.
const KillLeader = "kill the leader"

// Plan says which faults a round has.
type Plan struct {
	Seed uint64
	// Mixed runs the lanes at once. Otherwise each fault has the cluster alone.
	Mixed bool
	// Probed means that the rig runs the probed build.
	Probed bool
	// SpareWorkers keeps to the faults that must cost no work.
	SpareWorkers bool
	// Only, if set, names the faults to choose from.
	Only []string
}

// Tally counts the faults that struck, by name.
type Tally map[string]int

// Add counts another tally's too.
func (t Tally) Add(other Tally) {
	for name, count := range other {
		t[name] += count
	}
}

// Total is the number of faults.
func (t Tally) Total() (total int) {
	for count := range maps.Values(t) {
		total += count
	}
	return total
}

type fault struct {
	name string
	// weight is its number of cards in the deck.
	weight int
	traits trait
	strike func(*turn) error
}

type trait int

const (
	needsProbes trait = 1 << iota
	costsWork
)

var lanes = [][]fault{coordinatorFaults, workerFaults, networkFaults}

// Names lists every fault.
func Names() (names []string) {
	for _, f := range slices.Concat(lanes...) {
		names = append(names, f.name)
	}
	return names
}

// errMissed means that a fault found nothing to strike.
var errMissed = errors.New("missed")

// Run does faults until ctx ends, noting each in log. An error means that a
// fault could not be done or mended.
func Run(ctx context.Context, plan Plan, r *rig.Rig, clients *workload.Workload, log io.Writer) (Tally, error) {
	var (
		running sync.WaitGroup
		mu      sync.Mutex
		failure error
	)
	tally := Tally{}
	for i, deck := range plan.decks() {
		t := &turn{ctx: ctx, Rig: r, clients: clients, probed: plan.Probed, log: log}
		dealer := rand.New(rand.NewPCG(plan.Seed, uint64(i)<<32))
		running.Go(func() {
			struck, err := t.play(deck, dealer)
			mu.Lock()
			defer mu.Unlock()
			tally.Add(struck)
			failure = errors.Join(failure, err)
		})
	}
	running.Wait()
	return tally, failure
}

func (p Plan) decks() [][]fault {
	var decks [][]fault
	for _, lane := range lanes {
		var deck []fault
		for _, f := range lane {
			barred := f.traits&needsProbes != 0 && !p.Probed || f.traits&costsWork != 0 && p.SpareWorkers
			if !barred && (p.Only == nil || slices.Contains(p.Only, f.name)) {
				deck = append(deck, slices.Repeat([]fault{f}, f.weight)...)
			}
		}
		if len(deck) > 0 {
			decks = append(decks, deck)
		}
	}
	if !p.Mixed && len(decks) > 0 {
		return [][]fault{slices.Concat(decks...)}
	}
	return decks
}

// play goes through the shuffled deck again and again. Each fault draws from a
// source of its own, so that its timing can't change those that follow.
func (t *turn) play(deck []fault, dealer *rand.Rand) (Tally, error) {
	tally := Tally{}
	for {
		dealer.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		for _, f := range deck {
			t.rng, t.fault = rand.New(rand.NewPCG(dealer.Uint64(), 0)), f.name
			if t.hold(20, 250); t.ctx.Err() != nil {
				return tally, nil
			}
			switch err := f.strike(t); {
			case errors.Is(err, errMissed):
				t.note("missed")
			case err != nil:
				return tally, fmt.Errorf("%s: %w", f.name, err)
			default:
				t.note("over")
				tally[f.name]++
			}
		}
	}
}
