package coordinator

import (
	"errors"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/wire"
)

func TestCheckRefusesOnlyEntriesOfANewerFormat(t *testing.T) {
	for format, want := range map[uint32]error{0: nil, 1: nil, fsm.Format: nil, fsm.Format + 1: fsm.ErrNewerFormat, 300: fsm.ErrNewerFormat} {
		encoded, err := proto.Marshal(&wire.Entry{Format: format, NowMs: 1000, Commands: []*wire.Command{{}}})
		if err != nil {
			t.Fatal(err)
		}
		if err := newMachine().Check(encoded); !errors.Is(err, want) {
			t.Errorf("format %d: got %v, want %v", format, err, want)
		}
	}
}
