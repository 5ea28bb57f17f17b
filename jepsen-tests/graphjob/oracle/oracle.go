package oracle

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// ErrCounters means that a job's files are right, and its counters are not.
var ErrCounters = errors.New("the counters are wrong")

// record is a line of the input and its draw.
type record struct {
	line string
	draw int64
}

// node is the records whose draws lead to one node, in the order of the input.
type node struct {
	records []record
	sum     int64
}

// Check returns an error unless a job's files and counters are those of one
// sequential run on the lines, which have no line ends. It ignores a _SUCCESS file.
func Check(s Settings, lines []string, files map[string]string, counters map[string]int64) error {
	s, files = s.withDefaults(), maps.Clone(files)
	delete(files, "_SUCCESS")
	if got, want := slices.Sorted(maps.Keys(files)), partNames(s); !slices.Equal(got, want) {
		return fmt.Errorf("the output has the files %q, and a sequential run %q", got, want)
	}
	got := linesByNode(files)
	records, err := draws(s, lines, got)
	if err != nil {
		return err
	}
	want, wantCounters := run(s, records)
	for i := range max(len(got), len(want)) {
		if i >= min(len(got), len(want)) || got[i] != want[i] {
			return fmt.Errorf("the output has %q where a sequential run has %q", got[i:min(i+1, len(got))], want[i:min(i+1, len(want))])
		}
	}
	if !maps.Equal(counters, wantCounters) {
		return fmt.Errorf("%w: they are %v, and those of a sequential run %v", ErrCounters, counters, wantCounters)
	}
	return nil
}

func partNames(s Settings) (names []string) {
	for task := range s.Tasks {
		names = append(names, fmt.Sprintf("part-%05d", task))
		if s.Shape == Diamond {
			names = append(names, fmt.Sprintf("left-%05d", task))
		}
	}
	slices.Sort(names)
	return names
}

// linesByNode lists the output's lines by their first two fields, which are a
// kind and a node. Which part has a node is the engine's choice.
func linesByNode(files map[string]string) (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		lines = slices.AppendSeq(lines, strings.Lines(files[name]))
	}
	start := func(line string) []string {
		fields := strings.SplitN(line, "\t", 3)
		return fields[:len(fields)-1]
	}
	slices.SortStableFunc(lines, func(a, b string) int { return slices.Compare(start(a), start(b)) })
	return lines
}

// draws gives each line its draw. Random draws are taken from the output, which
// must have each line exactly as often as the input does.
func draws(s Settings, lines, output []string) (records []record, err error) {
	if !s.Random {
		for _, line := range lines {
			records = append(records, record{line, FixedDraw([]byte(line))})
		}
		return records, nil
	}
	var found []string
	for _, line := range output {
		if fields := strings.SplitN(strings.TrimSuffix(line, "\n"), "\t", 4); len(fields) == 4 && fields[0] == "record" {
			draw, err := strconv.ParseUint(fields[2], 10, 32)
			if err != nil {
				return nil, fmt.Errorf("the output has the malformed line %q", line)
			}
			records, found = append(records, record{fields[3], int64(draw)}), append(found, fields[3])
		}
	}
	if slices.Sort(found); !slices.Equal(found, slices.Sorted(slices.Values(lines))) {
		return nil, fmt.Errorf("the output's %d records are not the input's %d, once each", len(found), len(lines))
	}
	return records, nil
}

// run returns a job's lines, in the order of linesByNode, and its counters.
func run(s Settings, records []record) (lines []string, counters map[string]int64) {
	var nodes [Nodes]node
	var total int64
	for _, r := range records {
		n := &nodes[r.draw%Nodes]
		n.records, n.sum, total = append(n.records, r), n.sum+r.draw, total+r.draw
	}
	counters = map[string]int64{"read.records": int64(len(records)), "read.draws": total}
	if s.Shape == Diamond {
		lines = diamond(nodes, total)
	} else {
		var rounds int
		if lines, rounds = loop(nodes, s.PassedPercent); rounds > 0 {
			counters["round.tasks"] = int64(rounds * s.Tasks)
		}
	}
	for i, n := range nodes {
		for _, r := range n.records {
			lines = append(lines, fmt.Sprintf("record\t%02d\t%d\t%s\n", i, r.draw, r.line))
		}
	}
	return lines, counters
}

// diamond has each record send its draw to another node. It gives each node the
// sum of its own draws, the sum that it received, and the total of all draws.
func diamond(nodes [Nodes]node, total int64) (lines []string) {
	received := map[int64]int64{}
	for _, n := range nodes {
		for _, r := range n.records {
			received[r.draw/Nodes%Nodes] += r.draw
		}
	}
	for i, n := range nodes {
		if sum, ok := received[int64(i)]; ok || len(n.records) > 0 {
			lines = append(lines, fmt.Sprintf("node\t%02d\t%d\t%d\t%d\n", i, n.sum, sum, total))
		}
	}
	return lines
}

// loop starts each node with the sum of its draws. In each round a node passes
// some of what it has just got to the next node, which its draws choose, and keeps
// the rest. The loop ends after a round in which nothing is passed on.
func loop(nodes [Nodes]node, passedPercent int64) (lines []string, rounds int) {
	var moving, kept [Nodes]int64
	for i, n := range nodes {
		moving[i] = n.sum
	}
	for ; moving != [Nodes]int64{}; rounds++ {
		var next [Nodes]int64
		for i, n := range nodes {
			passed := moving[i] * passedPercent / 100
			next[(int64(i)+n.sum/Nodes+1)%Nodes] += passed
			kept[i] += moving[i] - passed
		}
		moving = next
	}
	for i, amount := range kept {
		if amount > 0 {
			lines = append(lines, fmt.Sprintf("node\t%02d\t%d\t%d\n", i, amount, rounds))
		}
	}
	return lines, rounds
}
