package check

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/raftmr/raftmr/jepsen-tests/graphjob/oracle"
	"github.com/raftmr/raftmr/jepsen-tests/workload"
)

// atomic checks that an output belongs to the one job that succeeded there,
// and was whole from the moment that it could be seen.
func (r *report) atomic(e Evidence) {
	winners := map[string]int{}
	for _, job := range e.Jobs {
		if job.MissedOutput {
			r.add(Atomic, "job %s was reported done before its output was there", job.Name)
		}
		for _, final := range e.Finals[job.Name] {
			if succeeded(final.Status) {
				winners[job.Output]++
			}
		}
	}
	for output, files := range e.Outputs {
		first, seen := e.FirstSight[output]
		switch name := filepath.Base(output); {
		case winners[output] > 1 || (winners[output] == 1) != (files != nil):
			r.add(Atomic, "%d jobs succeeded in writing %s, which has %d files", winners[output], name, len(files))
		case seen && !maps.Equal(first, files):
			r.add(Atomic, "%s changed after it appeared: it had %v, and has %v", name, names(first), names(files))
		}
	}
}

func names(files workload.Files) []string { return slices.Sorted(maps.Keys(files)) }

// output compares a successful job's files with a sequential run's, and its counters too if it has printed them.
func output(job *workload.Job, files workload.Files, counters map[string]int64, hasCounters bool) []Violation {
	var r report
	if _, marked := files[workload.SuccessFile]; !marked {
		r.add(Atomic, "job %s has no %s", job.Name, workload.SuccessFile)
	}
	parts := maps.Clone(files)
	delete(parts, workload.SuccessFile)
	if pipeline := job.Pipeline; pipeline != nil {
		if err := pipeline.Check(job.Size(), job.Input.Lines, parts, counters); err != nil && (hasCounters || !errors.Is(err, oracle.ErrCounters)) {
			r.add(map[bool]Checker{false: Oracle, true: ExactlyOnce}[pipeline.Random], "%s job %s: %v", job.Kind, job.Name, err)
		}
		return r
	}
	var right bool
	lines := job.Input.Lines
	switch job.Kind {
	case workload.Sort:
		right = joined(parts) == strings.Join(slices.Sorted(slices.Values(lines)), "\n")+"\n"
	case workload.Copy:
		right = joined(parts) == strings.ReplaceAll(strings.Join(lines, "\n"), " ", "\t")+"\n"
	case workload.Command:
		// Which reducer gets a key is the engine's choice.
		want := strings.ReplaceAll(strings.Join(lines, "\n"), " ", "\t") + "\n"
		right = len(parts) == job.Reducers && slices.Equal(slices.Sorted(strings.Lines(joined(parts))), slices.Sorted(strings.Lines(want)))
	case workload.Scatter:
		// The output says which keys were drawn. All else must follow from that.
		lines = r.redraw(job, parts)
		fallthrough
	default:
		right = maps.Equal(parts, gather(job, lines))
	}
	if !right {
		r.add(Oracle, "the output of %s job %s is not that of a sequential run", job.Kind, job.Name)
	}
	if want := count(job, lines); hasCounters && !maps.Equal(counters, want) {
		r.add(Oracle, "%s job %s has the counters %v, and a sequential run %v", job.Kind, job.Name, counters, want)
	}
	return r
}

func joined(parts workload.Files) (text string) {
	for _, name := range names(parts) {
		text += parts[name]
	}
	return text
}

func valuesByKey(lines []string) map[string][]string {
	values := map[string][]string{}
	for _, line := range lines {
		key, value, _ := strings.Cut(line, " ")
		values[key] = append(values[key], value)
	}
	return values
}

func gather(job *workload.Job, lines []string) workload.Files {
	parts, values := workload.Files{}, valuesByKey(lines)
	part := func(number int) string { return fmt.Sprintf("part-%05d", number%job.Reducers) }
	for reducer := range job.Reducers {
		parts[part(reducer)] = ""
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		number, _ := strconv.Atoi(key)
		parts[part(number)] += key + "\t" + strings.Join(values[key], job.Separator()) + "\n"
	}
	return parts
}

func count(job *workload.Job, lines []string) map[string]int64 {
	switch job.Kind {
	case workload.Sort:
		return nil
	case workload.Command:
		return map[string]int64{"tasks.map": int64(job.Input.Files), "tasks.reduce": int64(job.Reducers)}
	}
	counters, values := map[string]int64{"tasks.map": int64(job.Input.Files)}, valuesByKey(lines)
	for key := range values {
		counters["key."+key] = int64(len(values[key]))
	}
	if job.Reducers > 0 {
		counters["tasks.reduce"], counters["keys.reduced"] = int64(job.Reducers), int64(len(values))
	}
	return counters
}

// redraw returns the input with the keys that the output gives its records, and
// checks that each record is there exactly once.
func (r *report) redraw(job *workload.Job, parts workload.Files) (lines []string) {
	keys := map[string][]string{}
	for line := range strings.Lines(joined(parts)) {
		key, values, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		for value := range strings.SplitSeq(values, job.Separator()) {
			keys[value] = append(keys[value], key)
		}
	}
	wrong := 0
	for _, line := range job.Input.Lines {
		_, value, _ := strings.Cut(line, " ")
		if len(keys[value]) != 1 {
			wrong++
		}
		for _, key := range keys[value] {
			lines = append(lines, key+" "+value)
		}
	}
	if wrong > 0 {
		r.add(ExactlyOnce, "job %s lost or repeated %d of its %d records", job.Name, wrong, len(job.Input.Lines))
	}
	return lines
}
