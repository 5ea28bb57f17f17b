package check

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/jepsen-tests/probe"
	"github.com/raftmr/raftmr/store"
)

// Ledgers checks that no two replicas, nor one before and after a restart, had
// another entry or state at one index. It takes probe.LedgerLines by their source.
func Ledgers(ledgers map[string]string) []Violation {
	type sighting struct{ source, line string }
	var r report
	first := map[string]sighting{}
	for _, source := range slices.Sorted(maps.Keys(ledgers)) {
		for line := range strings.Lines(ledgers[source]) {
			index, _, _ := strings.Cut(line, " ")
			if other, seen := first[index]; !seen {
				first[index] = sighting{source, line}
			} else if other.line != line {
				r.add(Replicas, "%s has %q where %s has %q", source, strings.TrimSpace(line), other.source, strings.TrimSpace(other.line))
				break
			}
		}
	}
	return r
}

// Replay returns the ledger of the snapshot and log in a stopped coordinator's
// folder, all of which must have committed. It uses the folder up.
func Replay(dir string) (string, error) {
	r := &replayer{state: fsm.New()}
	_, err := store.Recover(dir, r)
	return r.ledger.String(), err
}

type replayer struct {
	state  *fsm.State
	ledger strings.Builder
}

// Check accepts every entry, because the binary under test wrote them all.
func (r *replayer) Check([]byte) error { return nil }

func (r *replayer) Apply(index uint64, encoded []byte) error {
	entry := &wire.Entry{}
	err := proto.Unmarshal(encoded, entry)
	if err == nil {
		_, err = r.state.Apply(index, entry)
	}
	r.ledger.WriteString(probe.LedgerLine(index, encoded, r.state.Snapshot))
	return err
}

func (r *replayer) Snapshot() ([]byte, error) { return r.state.Snapshot() }

func (r *replayer) Restore(encoded []byte) (err error) {
	r.state, err = fsm.Restore(encoded)
	return err
}
