package job

import (
	"fmt"
	"strings"

	"github.com/raftmr/raftmr/internal/clip"
	"github.com/raftmr/raftmr/internal/taskproto"
	"github.com/raftmr/raftmr/internal/wire"
)

// Bounds on a result, which every coordinator keeps in its log and its memory.
// Together they keep it under the 256 KiB that a leader takes.
const (
	maxMessageBytes = 4 << 10
	// maxCauseBytes leaves a message room for the input's name and some stderr.
	maxCauseBytes  = 3 << 10
	maxNameBytes   = 512
	maxStatusBytes = 256
	maxHotKeyBytes = 256
	// A task past the limits on counters fails: dropping some would be a wrong count.
	maxCounterBytes = 128 << 10
	// maxMissing leaves any further lost output to the reducer's next attempt.
	maxMissing = 50_000
)

func clipNotes(notes []string) []string {
	var clipped []string
	for i, note := range notes {
		if i == taskproto.MaxNotes-1 && len(notes) > taskproto.MaxNotes {
			return append(clipped, fmt.Sprintf("and %d more notes", len(notes)-i))
		}
		clipped = append(clipped, clip.Text(note, taskproto.MaxLineBytes))
	}
	return clipped
}

func wireStats(s taskproto.Stats) (*wire.Stats, error) {
	stats := &wire.Stats{
		RecordsIn: s.RecordsIn, BytesIn: s.BytesIn, RecordsOut: s.RecordsOut, BytesOut: s.BytesOut,
		Spills: s.Spills, SpilledBytes: s.SpilledBytes,
		HotKey: s.HotKey[:min(len(s.HotKey), maxHotKeyBytes)], HotKeyBytes: s.HotKeyBytes,
		Notes: clipNotes(s.Notes), Outputs: outputSizes(s.Outputs),
	}
	if len(s.Counters) > taskproto.MaxCounters {
		return nil, fatal(fmt.Errorf("a task used %d counters, past the limit of %d; emit such counts as records instead", len(s.Counters), taskproto.MaxCounters))
	}
	room := maxCounterBytes
	for name := range s.Counters {
		if room -= len(name); room < 0 {
			return nil, fatal(fmt.Errorf("the names of a task's counters are past the limit of %d KiB in all; shorten them", maxCounterBytes>>10))
		}
	}
	stats.Counters = validNames(s.Counters)
	return stats, nil
}

// validNames makes counters' names valid UTF-8, as protobuf demands.
func validNames(counters map[string]int64) (valid map[string]int64) {
	if len(counters) > 0 {
		valid = make(map[string]int64, len(counters))
	}
	for name, count := range counters {
		valid[strings.ToValidUTF8(name, "?")] += count
	}
	return valid
}
