package job

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/raftmr/raftmr/internal/taskproto"
	"github.com/raftmr/raftmr/internal/wire"
)

func TestAResultNamesAHotPartitionAmongVeryManyInFewBytes(t *testing.T) {
	sizes := slices.Repeat([]int64{1000}, wire.MaxReduces)
	sizes[77_777] = 1 << 30
	got := outputSizes([]taskproto.OutputSize{{PartitionBytes: sizes}})[0]
	if got.GetListed()[0] != 77_777 || got.GetExcessBytes()[0] != 1<<30-1000 || got.GetBytes() != 1<<30+1000*(wire.MaxReduces-1) || proto.Size(got) > 2<<10 {
		t.Errorf("in %d bytes: %v", proto.Size(got), got)
	}
	many := outputSizes(slices.Repeat([]taskproto.OutputSize{{Records: 1 << 40, PartitionBytes: sizes[:20]}}, 5000))
	if size := proto.Size(&wire.Stats{Outputs: many}); size > 32<<10 {
		t.Errorf("5,000 outputs take %d bytes", size)
	}
}
