package fsm

import (
	"google.golang.org/protobuf/proto"

	"github.com/raftmr/raftmr/internal/wire"
)

// keepStats stores an attempt's stats encoded, among its unknown fields. A
// snapshot or a reply has the same content either way, but decoded stats, with
// their map of counters, would be half the memory of a large job.
func keepStats(attempt *wire.Attempt, stats *wire.Stats) {
	if attempt.Stats = nil; stats != nil {
		// They were decoded, so they encode.
		encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(&wire.Attempt{Stats: stats})
		attempt.ProtoReflect().SetUnknown(encoded)
	}
}

// statsOf returns what keepStats was given.
func statsOf(attempt *wire.Attempt) *wire.Stats {
	var kept wire.Attempt
	if err := proto.Unmarshal(attempt.ProtoReflect().GetUnknown(), &kept); err != nil {
		panic(err)
	}
	return kept.Stats
}

// detailBytes is the size of an ended attempt's message and stats.
func detailBytes(attempt *wire.Attempt) int {
	return len(attempt.Message) + len(attempt.ProtoReflect().GetUnknown())
}
