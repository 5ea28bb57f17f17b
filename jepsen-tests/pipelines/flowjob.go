package pipelines

import (
	"fmt"
	"hash/crc32"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/raftmr/raftmr/jepsen-tests/graphjob/oracle"
)

// flowJob is jepsen-tests/flowjob, whose comment says what it computes.
func flowJob(name string, random bool) Pipeline {
	return Pipeline{
		Name: name, Package: "./jepsen-tests/flowjob", Random: random,
		Params: func(size Size) map[string]string {
			return map[string]string{"random": strconv.FormatBool(random), "pace": size.Pace.String()}
		},
		Check: func(_ Size, lines []string, files map[string]string, counters map[string]int64) error {
			return checkFlowJob(random, lines, files, counters)
		},
	}
}

func checkFlowJob(random bool, lines []string, files map[string]string, counters map[string]int64) error {
	folders := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		folders[path.Dir(name)] += files[name]
	}
	records := strings.Split(strings.TrimSuffix(folders["records"], "\n"), "\n")
	if len(records) != len(lines) {
		return fmt.Errorf("the input has %d records, and the output %d", len(lines), len(records))
	}
	// The output says which keys were drawn. All else must follow from that.
	weights, receivers := map[int]int{}, map[int][]int{}
	for i, record := range records {
		var key int
		var value string
		_, err := fmt.Sscan(record, &key, &value)
		if wantKey, wantValue, _ := strings.Cut(lines[i], " "); err != nil || value != wantValue || !random && strconv.Itoa(key) != wantKey {
			return fmt.Errorf("the line %q became the record %q", lines[i], record)
		}
		weights[key]++
		receivers[key] = append(receivers[key], int(crc32.ChecksumIEEE([]byte(value))%20))
	}
	for range 2 {
		next := map[int]int{}
		for key, weight := range weights {
			for _, receiver := range receivers[key] {
				next[receiver] += weight
			}
		}
		weights = next
	}
	var want strings.Builder
	for _, key := range slices.Sorted(maps.Keys(weights)) {
		fmt.Fprintf(&want, "%d\t%d\n", key, weights[key])
	}
	if folders["weights"] != want.String() {
		return fmt.Errorf("the weights are %q, and those of a sequential run %q", folders["weights"], want.String())
	}
	if counters["read.records"] != int64(len(lines)) {
		return fmt.Errorf("%w: they are %v, and the input has %d records", oracle.ErrCounters, counters, len(lines))
	}
	return nil
}
