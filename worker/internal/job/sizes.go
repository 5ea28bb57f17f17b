package job

import (
	"cmp"
	"slices"
	"time"

	"github.com/raftmr/raftmr/internal/clip"
	"github.com/raftmr/raftmr/internal/taskproto"
	"github.com/raftmr/raftmr/internal/wire"
)

const (
	// A result gives the sizes of at most listedPerOutput partitions of each stage
	// output, and listedPerTask in all. That takes a few KiB of the log at most.
	listedPerOutput = 256
	listedPerTask   = 1024
	// A task that runs for slowTask or longer may be named as the cause of a slow
	// job, so its result names its input.
	slowTask          = 3 * time.Second
	maxSlowInputBytes = 160
)

func outputSizes(outputs []taskproto.OutputSize) (sizes []*wire.OutputSize) {
	outputs = outputs[:min(len(outputs), listedPerTask)]
	for _, output := range outputs {
		size := &wire.OutputSize{Records: output.Records, Combined: output.Combined, Grouped: output.Grouped, CustomPartitioner: output.CustomPartitioner}
		listPartitions(size, output.PartitionBytes, min(listedPerOutput, listedPerTask/len(outputs)))
		sizes = append(sizes, size)
	}
	return sizes
}

// listPartitions gives the exact size of the largest partitions, up to a limit.
// Each of the others is taken to have their mean size.
func listPartitions(size *wire.OutputSize, partitionBytes []int64, limit int) {
	order := make([]uint32, len(partitionBytes))
	for partition, bytes := range partitionBytes {
		order[partition] = uint32(partition)
		size.Bytes += bytes
	}
	if len(partitionBytes) <= limit {
		size.ExcessBytes = partitionBytes
		return
	}
	slices.SortStableFunc(order, func(a, b uint32) int { return cmp.Compare(partitionBytes[b], partitionBytes[a]) })
	var others int64
	for _, partition := range order[limit:] {
		others += partitionBytes[partition]
	}
	size.Listed = slices.Clone(order[:limit])
	for _, partition := range size.Listed {
		size.ExcessBytes = append(size.ExcessBytes, partitionBytes[partition]-others/int64(len(order)-limit))
	}
}

// slowInputName is as in wire.Stats.InputName.
func (t *task) slowInputName() string {
	if len(t.Segments) == 0 || t.attempt.Age() < slowTask {
		return ""
	}
	name := clip.Middle(t.Segments[0].Name, maxSlowInputBytes)
	if len(t.Segments) > 1 {
		name += " and other files"
	}
	return name
}
