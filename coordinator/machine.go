package coordinator

import (
	"fmt"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/wire"
)

// machine shares the replicated state between Raft, which writes it, and readers.
type machine struct {
	mu    sync.RWMutex
	state *fsm.State
}

func newMachine() *machine { return &machine{state: fsm.New()} }

// read runs f with the state. What f takes out must be copied, except for
// parts that never change, such as specs, plans and ended attempts.
func (m *machine) read(f func(*fsm.State)) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	f(m.state)
}

// Apply panics on an entry that it can't apply. Skipping one would leave this
// replica silently different from the others.
func (m *machine) Apply(index uint64, encoded []byte) fsm.Effects {
	entry := &wire.Entry{}
	if err := proto.Unmarshal(encoded, entry); err != nil {
		panic(fmt.Sprintf("log entry %d is damaged: %v", index, err))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	effects, err := m.state.Apply(index, entry)
	if err != nil {
		panic(err)
	}
	return effects
}

func (m *machine) Snapshot() (encoded []byte, err error) {
	m.read(func(state *fsm.State) { encoded, err = state.Snapshot() })
	return encoded, err
}

func (m *machine) Restore(encoded []byte) error {
	state, err := fsm.Restore(encoded)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state = state
	return nil
}
