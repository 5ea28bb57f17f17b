package jobs

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

const (
	// The automaton starts afresh when it holds about this much.
	maxAutomatonBytes = 4 << 20
	wideEdgeBytes     = 32

	// endOfText stands for a rune before the start, and one after the end.
	endOfText = -1
)

// stateID is where a state's row starts in automaton.edges, or one of these.
type stateID int32

const (
	unknown stateID = 0
	matched stateID = -1
	failed  stateID = -2

	// A row has an edge for each byte, of which only ASCII's are ever known, and
	// one for the end of the text. The first row is unused.
	rowEdges         = 257
	initial  stateID = rowEdges
)

// automaton tells whether a regular expression matches, at one table look-up for
// each byte. It is a DFA whose states are made as the input reaches them; package
// regexp has none.
type automaton struct {
	program *syntax.Prog
	states  []state
	ids     map[string]stateID
	edges   []stateID
	wide    map[wideEdge]stateID
	size    int
}

// state is a set of instructions, and a rune of the same kind as the last one read.
type state struct {
	threads  []uint32
	previous rune
}

type wideEdge struct {
	from stateID
	r    rune
}

func newAutomaton(tree *syntax.Regexp) (*automaton, error) {
	program, err := syntax.Compile(tree.Simplify())
	a := &automaton{program: program}
	a.reset()
	return a, err
}

func (a *automaton) reset() {
	a.states, a.edges, a.size = []state{{}}, make([]stateID, rowEdges), 0
	a.ids, a.wide = map[string]stateID{}, map[wideEdge]stateID{}
	a.intern(state{previous: endOfText})
}

// matches reports whether the expression matches anywhere in text.
func (a *automaton) matches(text []byte) bool {
	at := initial
	for i := 0; i < len(text); {
		next := a.edges[int(at)+int(text[i])]
		if next > 0 {
			at, i = next, i+1
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		if at, i = a.follow(at, r), i+size; at == matched {
			return true
		}
	}
	return a.follow(at, endOfText) == matched
}

// follow returns the state after r, and remembers it.
func (a *automaton) follow(from stateID, r rune) stateID {
	if a.size > maxAutomatonBytes {
		current := a.states[from/rowEdges]
		a.reset()
		from = a.intern(current)
	}
	if r >= utf8.RuneSelf {
		next := a.wide[wideEdge{from, r}]
		if next == unknown {
			next = a.step(a.states[from/rowEdges], r)
			a.wide[wideEdge{from, r}] = next
			a.size += wideEdgeBytes
		}
		return next
	}
	edge := int(from) + int(r)
	if r == endOfText {
		edge = int(from) + rowEdges - 1
	}
	if a.edges[edge] == unknown {
		next := a.step(a.states[from/rowEdges], r) // This may move edges.
		a.edges[edge] = next
	}
	return a.edges[edge]
}

// step runs a state's threads, and a new one from the start, over r.
func (a *automaton) step(from state, r rune) stateID {
	context := syntax.EmptyOpContext(from.previous, r)
	next := state{previous: ' '}
	if syntax.IsWordChar(r) {
		next.previous = 'a'
	} else if r == '\n' {
		next.previous = r
	}
	seen := make([]bool, len(a.program.Inst))
	for todo := append(slices.Clone(from.threads), uint32(a.program.Start)); len(todo) > 0; {
		pc := todo[len(todo)-1]
		if todo = todo[:len(todo)-1]; seen[pc] {
			continue
		}
		seen[pc] = true
		switch inst := &a.program.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			return matched
		case syntax.InstAlt, syntax.InstAltMatch:
			todo = append(todo, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			todo = append(todo, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^context == 0 {
				todo = append(todo, inst.Out)
			}
		case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			if inst.MatchRune(r) {
				next.threads = append(next.threads, inst.Out)
			}
		}
	}
	if r == endOfText {
		return failed
	}
	slices.Sort(next.threads)
	next.threads = slices.Compact(next.threads)
	return a.intern(next)
}

func (a *automaton) intern(s state) stateID {
	key := []byte{byte(s.previous)}
	for _, pc := range s.threads {
		key = binary.LittleEndian.AppendUint32(key, pc)
	}
	id, ok := a.ids[string(key)]
	if !ok {
		id = stateID(len(a.edges))
		a.ids[string(key)] = id
		a.states, a.edges = append(a.states, s), append(a.edges, make([]stateID, rowEdges)...)
		a.size += 4*rowEdges + 2*len(key)
	}
	return id
}
