package fsm

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// maxSizedPartitions bounds the partitions whose sizes one job keeps, which then
// take under 2 MiB. Its later stage outputs keep only their totals.
const maxSizedPartitions = 2 * wire.MaxReduces

// keepSizes adds the sizes of a winner's stage outputs to those of its stage, and
// returns its other stats. The sizes are only for users to see, so a task that
// runs again keeps those of its first run.
func (j *Job) keepSizes(stage *Stage, task id.Task, stats *wire.Stats) *wire.Stats {
	sizes, partitions := stats.GetOutputs(), stage.Spec.GetOutputs()
	if len(sizes) == 0 {
		return stats
	}
	if record := stage.Task(task); !record.Measured {
		record.Measured = true
		for i, size := range sizes[:min(len(sizes), len(partitions))] {
			if i == len(stage.Outputs) {
				stage.Outputs = append(stage.Outputs, j.newOutputSize(size, int(partitions[i])))
			}
			addSize(stage.Outputs[i], size)
		}
	}
	stats = proto.CloneOf(stats) // The entry's own stay as they are.
	stats.Outputs = nil
	return stats
}

func (j *Job) newOutputSize(first *wire.OutputSize, partitions int) *wire.OutputSize {
	total := withoutPartitions(first)
	if total.Records, total.Bytes = 0, 0; j.sizedPartitions+partitions <= maxSizedPartitions {
		total.ExcessBytes = make([]int64, partitions)
		j.sizedPartitions += partitions
	}
	return total
}

func withoutPartitions(size *wire.OutputSize) *wire.OutputSize {
	return &wire.OutputSize{
		Records: size.GetRecords(), Bytes: size.GetBytes(), Combined: size.GetCombined(), Grouped: size.GetGrouped(), CustomPartitioner: size.GetCustomPartitioner(),
	}
}

func addSize(total, size *wire.OutputSize) {
	total.Records, total.Bytes = total.Records+size.GetRecords(), total.Bytes+size.GetBytes()
	for i, excess := range size.GetExcessBytes() {
		partition := uint32(i)
		if i < len(size.Listed) {
			partition = size.Listed[i]
		}
		if partition < uint32(len(total.ExcessBytes)) {
			total.ExcessBytes[partition] += excess
		}
	}
}

// sizeOf returns nil until some task has written to the input.
func (j *Job) sizeOf(input *wire.StageInput) *wire.OutputSize {
	if outputs := j.source(input).Outputs; int(input.GetOutput()) < len(outputs) {
		return outputs[input.GetOutput()]
	}
	return nil
}

// Edges describes a stage's inputs to users.
func (j *Job) Edges(stage *Stage) (edges []*wire.StageEdge) {
	for _, input := range stage.Spec.GetInputs() {
		edges = append(edges, &wire.StageEdge{Input: input, Size: withoutPartitions(j.sizeOf(input))})
	}
	return edges
}

// PartitionSizes returns how many bytes have so far been written for each task of
// a stage, through all its shuffles. It returns nil if the stage reads no shuffle,
// or if nothing is known of one.
func (j *Job) PartitionSizes(stage *Stage) (sizes []int64) {
	shuffles := slices.DeleteFunc(slices.Clone(stage.Spec.GetInputs()), func(input *wire.StageInput) bool {
		return input.GetKind() != wire.InputKind_INPUT_KIND_SHUFFLE || j.sizeOf(input) == nil
	})
	for _, input := range shuffles {
		excess, unlisted := j.sizeOf(input).ExcessBytes, j.sizeOf(input).Bytes
		if len(excess) == 0 {
			return nil
		}
		for _, bytes := range excess {
			unlisted -= bytes
		}
		if sizes == nil {
			sizes = make([]int64, stage.Total())
		}
		for task := range id.Task(stage.Total()) {
			for _, bytes := range excess[stage.share(task, len(excess)):stage.share(task+1, len(excess))] {
				sizes[task] += bytes + unlisted/int64(len(excess))
			}
		}
	}
	return sizes
}
