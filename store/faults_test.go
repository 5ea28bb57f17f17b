package store

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"
)

var (
	faultSeed  = flag.Uint64("fault-seed", 1, "seed of TestMixedFaults")
	faultCount = flag.Int("faults", 8, "number of faults in TestMixedFaults")
)

// Writers go on through kills, wipes, partitions and snapshot installs. In the
// end the replicas agree, and each acknowledged entry is where Apply said.
func TestMixedFaults(t *testing.T) {
	t.Parallel()
	t.Logf("-fault-seed %d", *faultSeed)
	random := rand.New(rand.NewPCG(*faultSeed, 0))
	c := startCluster(t, 3, func(c *Config) { c.SnapshotEntries = 50 })

	var places sync.Map
	var writers sync.WaitGroup
	ctx, stopWriting := context.WithCancel(t.Context())
	defer writers.Wait()
	defer stopWriting()
	writeThrough := func(n *Node[int]) {
		for {
			term, err := n.AwaitLeadership(ctx)
			if err != nil || ctx.Err() != nil {
				return
			}
			entry := fmt.Sprint(rand.Uint64())
			if place, err := term.Apply(ctx, []byte(entry)); err == nil {
				places.Store(entry, place)
			}
			time.Sleep(time.Millisecond)
		}
	}
	addWriters := func(n *Node[int]) {
		for range 3 {
			writers.Go(func() { writeThrough(n) })
		}
	}
	for _, h := range c.hosts {
		addWriters(h.Node)
	}

	for range *faultCount {
		victim, _ := c.leader(c.hosts...)
		if random.IntN(3) == 0 {
			victim = c.except(victim)[random.IntN(2)]
		}
		rest := c.except(victim)
		switch random.IntN(5) {
		case 0:
			victim.kill()
		case 1:
			check(t, victim.Close())
		case 2:
			victim.wipe()
		case 3:
			c.network.cut(victim, rest...)
		case 4:
			c.network.hold(victim, rest[0])
			c.network.hold(victim, rest[1])
		}
		c.write(random.IntN(60), rest...)
		c.network.heal()
		if victim.ctx.Err() != nil {
			c.start(victim)
			addWriters(victim.Node)
		}
		eventually(t, victim.Ready)
	}
	stopWriting()
	writers.Wait()
	c.write(1, c.hosts...)
	c.awaitMembers(c.hosts...)
	items := c.hosts[0].state.all()
	for entry, place := range places.Range {
		if i := place.(int) - 1; i >= len(items) || items[i] != entry {
			t.Fatalf("entry %s was acknowledged at %d, and is at %d", entry, i, slices.Index(items, entry.(string)))
		}
	}
}
