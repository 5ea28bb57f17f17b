package fsm_test

import (
	"fmt"
	"testing"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/wire"
)

func TestAJobPastTheLimitOfCountersFailsAndIsCleanedUp(t *testing.T) {
	j := newLog(t).planned("j", 3, 1)
	most := counted("x", "0", 1)
	for name := range fsm.MaxCounters {
		most.Stats.Counters[fmt.Sprint(name)] = 1
	}
	j.run(mapping, 0, "a", most)
	j.want(running, mapping)
	j.run(mapping, 1, "a", counted("y", "one more", 1))
	j.want(failed, cleanup)
	j.run(cleanup, 0, "a", &wire.Result{})
	j.want(failed, done)
}
