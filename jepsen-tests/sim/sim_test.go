package sim

import (
	"flag"
	"reflect"
	"testing"
)

const stepsPerWorld = 10_000

var (
	firstSeed = flag.Uint64("seed", 1, "the first world's seed")
	worlds    = flag.Uint64("worlds", 100, "worlds to simulate, of 10,000 steps each")
)

func TestThePromisesHoldForAMillionSteps(t *testing.T) {
	count, steps, seen := *worlds, 0, map[string]int{}
	if testing.Short() {
		count = 10
	}
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		result, err := Run(seed, stepsPerWorld)
		if err != nil {
			t.Fatalf("%v\nTo replay it: go test ./jepsen-tests/sim -seed %d -worlds 1", err, seed)
		}
		steps += result.Steps
		for what, times := range result.Seen {
			seen[what] += times
		}
	}
	t.Logf("%d steps: %v", steps, seen)
	// A simulation that never gets to the hard cases would pass anything.
	for _, what := range []string{
		"job succeeded", "job failed", "job cancelled", "epoch", "backup", "settle", "entry that outlived its leader", "report sent twice",
		"attempt worker lost", "attempt starved", "attempt returned", "attempt stopped", "attempt declined",
		"restored, with output true", "restored, with output false", "attempt no checkpoint",
		"output deleted", "recovery through deleted stages", "plan voided", "task beside its partition",
		"worker full of cores", "worker full of memory", "job too large",
		"hang in compute", "hang in commit", "short freeze", "part expired", "output discarded", "job out of scratch", "job that no worker could write",
	} {
		if seen[what] == 0 && count >= 100 {
			t.Errorf("there was no %q", what)
		}
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	var results []Result
	for _, seed := range []uint64{7, 7, 8} {
		result, err := Run(seed, stepsPerWorld)
		if err != nil {
			t.Fatal(err)
		}
		results = append(results, result)
	}
	if !reflect.DeepEqual(results[0], results[1]) || results[0].Trace == results[2].Trace {
		t.Errorf("seeds 7, 7 and 8 gave %v", results)
	}
}
