package fsm_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/internal/wire/wiretest"
)

func wrote(size *wire.OutputSize) *wire.Result {
	return &wire.Result{Digest: []byte("x"), Stats: &wire.Stats{Outputs: []*wire.OutputSize{size}}}
}

func TestPartitionSizesComeFromTheWritersAndCountEachTaskOnce(t *testing.T) {
	write, read := wiretest.Stage(mapping, 2), wiretest.Stage(reduce, 2, wiretest.Shuffle(0))
	write.Outputs = []uint32{4}
	j := newLog(t).submit("j", "")
	j.run(plan, 0, "a", &wire.Result{Plan: wiretest.Plan(write, read)})
	every := &wire.OutputSize{Records: 4, Bytes: 10, ExcessBytes: []int64{1, 2, 3, 4}}
	j.run(mapping, 0, "b", wrote(every))
	// Partition 3 has 1,010 bytes, and the others 10. There is no partition 9.
	j.run(mapping, 1, "a", wrote(&wire.OutputSize{Records: 1, Bytes: 1040, Listed: []uint32{3, 9}, ExcessBytes: []int64{1000, 0}}))
	j.apply(lose("b"))
	j.run(mapping, 0, "a", wrote(every))
	if got := j.PartitionSizes(j.stage(reduce)); !slices.Equal(got, []int64{23, 1027}) {
		t.Errorf("the two readers get %v bytes", got)
	}
	if got := j.Edges(j.stage(reduce))[0].GetSize(); got.GetRecords() != 5 || got.GetBytes() != 1050 || got.GetExcessBytes() != nil {
		t.Errorf("the edge has %v", got)
	}
	if kept := j.winner(mapping, 0).GetStats().GetOutputs(); kept != nil {
		t.Errorf("an attempt keeps %v", kept)
	}
}

func TestAJobKeepsTheSizesOfOnlySoManyPartitions(t *testing.T) {
	var stages []*wire.StageSpec
	for i, name := range []string{"a", "b", "c", "d"} {
		if stages = append(stages, wiretest.Stage(name, 1)); i > 0 {
			stages[i].Inputs = []*wire.StageInput{wiretest.Shuffle(uint32(i - 1))}
		}
		stages[i].Outputs = []uint32{wire.MaxReduces}
	}
	j := newLog(t).submit("j", "")
	j.run(plan, 0, "a", &wire.Result{Plan: wiretest.Plan(stages...)})
	for _, name := range []string{"a", "b", "c"} {
		j.run(name, 0, "a", wrote(&wire.OutputSize{Bytes: 7, Listed: []uint32{5}, ExcessBytes: []int64{7}}))
	}
	if c, d := j.PartitionSizes(j.stage("c")), j.PartitionSizes(j.stage("d")); !slices.Equal(c, []int64{7}) || d != nil || j.Edges(j.stage("d"))[0].GetSize().GetBytes() != 7 {
		t.Errorf("the last two stages have the sizes %v and %v, and the last the edges %v", c, d, j.Edges(j.stage("d")))
	}
}

func TestAShortenedMessageKeepsItsEnd(t *testing.T) {
	j := newLog(t).planned("j", 30, 0)
	var last uint32
	for task := range uint32(30) {
		last = j.run(mapping, task, "a", ended(wire.Outcome_OUTCOME_USER_ERROR, "it failed\n"+strings.Repeat("chatter\n", 400)+"KeyError: 'id'"))
	}
	if got := j.Attempt(id.Attempt(last)).GetMessage(); len(got) > 250 || !strings.HasPrefix(got, "it failed") || !strings.HasSuffix(got, "\nKeyError: 'id'") {
		t.Errorf("got %q", got)
	}
}
