package diagnose

import (
	"fmt"
	"slices"

	"github.com/raftmr/raftmr/cmd/internal/words"
	"github.com/raftmr/raftmr/internal/wire"
)

// leastSkewBytes is the least partition that can be slow because of its size.
const leastSkewBytes = 1 << 20

// hotPartition is a stage's largest partition, and what is known of its keys.
type hotPartition struct {
	task          uint32
	bytes, others int64
	// reader is the attempt that finished the task, if one has.
	reader *wire.Attempt
	// keyPercent is the share of its largest key or group. That is known only once a
	// task has read it all, and is -1 otherwise.
	keyPercent int64
	// shuffle is the largest of the outputs that it comes from.
	shuffle *wire.OutputSize
}

func (p hotPartition) oneKey() bool { return p.keyPercent >= 50 }

// hotPartition reports whether one partition, or one key, holds far more than its share.
func (h stageHistory) hotPartition() (p hotPartition, ok bool) {
	if len(h.partitions) == 0 || h.stage.GetReadsFiles() {
		return p, false
	}
	p.bytes, p.keyPercent = slices.Max(h.partitions), -1
	p.task = uint32(slices.Index(h.partitions, p.bytes))
	for _, bytes := range h.partitions {
		p.others += bytes
	}
	p.others = (p.others - p.bytes) / int64(max(1, len(h.partitions)-1))
	p.reader = h.winner(p.task)
	stats := p.reader.GetStats()
	if hot := stats.GetHotKeyBytes(); hot > 0 && (2*hot >= p.bytes || stats.GetBytesIn() >= p.bytes/10*9) {
		p.keyPercent = min(100, 100*hot/max(1, p.bytes))
	}
	for _, edge := range h.stage.GetInputs() {
		if edge.GetInput().GetKind() == wire.InputKind_INPUT_KIND_SHUFFLE && edge.GetSize().GetBytes() >= p.shuffle.GetBytes() {
			p.shuffle = edge.GetSize()
		}
	}
	reused := p.reader == nil && slices.ContainsFunc(h.own, func(a *wire.Attempt) bool { return a.GetTask() == p.task && restored(a) })
	notable := p.bytes >= notableBytes || p.bytes >= leastSkewBytes && (stats.GetSpills() > 0 || ranMS(p.reader) >= notableMS)
	return p, notable && !reused && p.bytes >= outlier*p.others && (len(h.partitions) > 1 || p.oneKey())
}

func (h stageHistory) skew() []Finding {
	p, ok := h.hotPartition()
	if !ok {
		return nil
	}
	problem := fmt.Sprintf("Partition %d is skewed: it holds %s", p.task, words.Bytes(p.bytes))
	if len(h.partitions) == 1 {
		problem = "The keys are skewed: the only partition holds " + words.Bytes(p.bytes)
	}
	if !h.job.IsSimple() {
		problem = fmt.Sprintf("%s has a partition of %s", h.taskName(p.task), words.Bytes(p.bytes))
	}
	if p.reader != nil {
		problem += " and took " + words.Millis(ranMS(p.reader))
	}
	if len(h.partitions) > 1 {
		problem += ", while the others average " + words.Bytes(p.others)
	}
	if !h.job.IsSimple() {
		return pipelineSkew(problem+".", p)
	}
	if problem += "."; p.oneKey() {
		problem += fmt.Sprintf(" One %s, %.60q, is %d%% of it.", p.unit(), p.reader.GetStats().GetHotKey(), p.keyPercent)
	}
	return found(Skew, problem, p.advice(h.flags()))
}

// unit names what can't be divided between partitions.
func (p hotPartition) unit() string {
	if p.shuffle.GetGrouped() {
		return "group"
	}
	return "key"
}

func (p hotPartition) advice(f flags) string {
	switch {
	case p.shuffle.GetCustomPartitioner() && !p.oneKey():
		return f.partitioner
	case p.keyPercent >= 0 && !p.oneKey():
		return fmt.Sprintf("Several large %ss share that partition. Raise %s to part them.", p.unit(), f.reducers)
	}
	advice := fmt.Sprintf("All of one %s goes to one reducer, so more reducers won't help. ", p.unit())
	if !p.oneKey() {
		advice = fmt.Sprintf("Most often one %s has most of the records, and all of those go to one reducer. ", p.unit())
	}
	switch {
	case p.shuffle.GetGrouped():
		return advice + "If the reducer needn't see the whole group, partition on more of the key with " + f.partitionFields + "."
	case f.combiner == "":
		return advice + "If you don't need its records, filter them out first."
	case p.shuffle.GetCombined():
		return advice + "Spread its records over several keys, and merge those in a second job."
	}
	return advice + "Shrink its values with a combiner (" + f.combiner + "), or spread them over several keys and merge those in a second job."
}

// pipelineSkew names no key, because a pipeline's keys are not text.
func pipelineSkew(problem string, p hotPartition) []Finding {
	advice := "Look for a few keys that have most of the records. "
	if p.oneKey() {
		problem, advice = problem+fmt.Sprintf(" One key is %d%% of it.", p.keyPercent), "All of one key goes to one task. "
	}
	if p.shuffle.GetCombined() {
		return found(Skew, problem, advice+"Spread those records over several keys, and merge the results in a later step.")
	}
	return found(Skew, problem, advice+"Filter or reduce those records before they are grouped or joined, or spread them over several keys.")
}
