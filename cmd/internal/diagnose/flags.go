package diagnose

import (
	"slices"

	"github.com/raftmr/raftmr/mr/jobs"
)

// flags are the words in which advice must be given, for the kind of job at hand.
type flags struct {
	reducers, maxAttempts string
	// combiner says how to add one. It is empty if the job can't have one.
	combiner string
	// partitionFields names what chooses how much of a key decides its reducer.
	partitionFields string
	// partitioner is the advice for a job whose own function divides its keys unevenly.
	partitioner string
	// smallerSplits says how to cut the input finer. It is empty if that can't be done.
	smallerSplits string
}

func (h history) flags() flags {
	spec := h.job.GetSpec()
	f := flags{
		reducers: "--reducers", maxAttempts: "--max-attempts", combiner: "--combiner", partitionFields: "--partition-fields",
		partitioner:   "The job's own Partition function chooses each key's reducer. Have it spread the keys more evenly.",
		smallerSplits: "Lower --split-size, and leave out --no-split if the job allows it.",
	}
	switch command := spec.GetCommand().GetWords(); {
	case slices.Contains(command, "streaming"):
		f = flags{
			reducers: "-numReduceTasks", maxAttempts: "mapreduce.map.maxattempts and mapreduce.reduce.maxattempts", combiner: "-combiner",
			partitioner:   "Unless one key has most of the records, raise -numReduceTasks or, with a -partitioner, have that use more fields of the key.",
			smallerSplits: "Lower mapreduce.input.fileinputformat.split.maxsize.",
		}
	case slices.Contains(command, "each"):
		f.smallerSplits = ""
	case len(spec.GetCodeSha256()) > 0:
		f.combiner, f.partitionFields = "the job's Combine function", "the job's Group function"
	case slices.Contains(jobs.Names(), spec.GetProgram()):
		f.combiner = ""
	}
	return f
}
