package jsonvalue

// The records of a file nearly always have the same keys in the same order. So
// the parser remembers which key followed which, with the punctuation around it,
// and compares the next bytes with that in one step. It scans a key and looks for
// its field only when the guess is wrong. The result never depends on a guess.

import (
	"bytes"
	"encoding/binary"
	"unsafe"

	"github.com/raftmr/raftmr/internal/format/digits"
	"github.com/raftmr/raftmr/internal/format/jsonl"
	"github.com/raftmr/raftmr/internal/rows/rowtype"
)

// These bound the memory for one struct's keys, in a file whose keys never repeat.
const (
	maxMembers     = 1024
	maxMemberBytes = 128
)

// member is the text before one value of an object, such as `, "id": `, or else
// the text that ends the object.
type member struct {
	// head holds the first 16 bytes of text, and mask the bits of head that count.
	head, mask [2]uint64
	text       string
	action     action
	// field is nil if the value is not wanted.
	field *field
	// next holds the last two members that followed this one. Optional keys make two common.
	next [2]*member
}

// action picks the quick way to read a member's value.
type action uint8

const (
	skipValue action = iota
	endObject
	readString
	readInteger
	readOther
)

// members are those that have been seen for one struct.
type members struct {
	// start comes before the opening brace.
	start  member
	byText map[string]*member
}

func (m *member) isAt(data []byte, at int) bool {
	if m == nil {
		return false
	}
	rest := data[at:]
	return len(rest) >= len(m.text) && string(rest[:len(m.text)]) == m.text
}

// object reads an object into a struct.
func (p *Parser) object(n *node, data []byte, at int, to unsafe.Pointer) int {
	if p.depth++; p.depth > jsonl.MaxDepth {
		return failed
	}
	for last := &n.members.start; ; {
		m := last.next[0]
		if m == nil || len(m.text) > 16 || len(data)-at < 24 ||
			(binary.LittleEndian.Uint64(data[at:])^m.head[0])&m.mask[0]|(binary.LittleEndian.Uint64(data[at+8:])^m.head[1])&m.mask[1] != 0 {
			if m = p.memberAfter(last, n, data, at); m == nil {
				return failed
			}
		}
		last, at = m, at+len(m.text)
		switch m.action {
		case endObject:
			p.depth--
			return at
		case skipValue:
			if at = jsonl.SkipValue(data, at, p.depth); at < 0 {
				return failed
			}
			continue
		case readString:
			if text, end := jsonl.PlainString(data, at); end >= 0 {
				*(*string)(unsafe.Add(to, m.field.Offset)), at = p.heap.String(text), end
				continue
			}
		case readInteger:
			if value, end := shortInteger(data, at); end >= 0 && m.field.node.SetInt(unsafe.Add(to, m.field.Offset), value) {
				at = end
				continue
			}
		}
		if f := m.field; f.quoted {
			at = p.quoted(f.node, data, at, f.MakeIn(to))
		} else {
			at = p.value(f.node, data, at, f.MakeIn(to))
		}
		if at < 0 {
			p.path = append(p.path, m.field.Name)
			return failed
		}
	}
}

// shortInteger reads the usual number, which is whole, has no sign, and is too short to overflow.
func shortInteger(data []byte, start int) (value int64, end int) {
	value, count, ok := digits.Leading(data[start:])
	if end = start + count; !ok || end == len(data) || data[end] == '.' || data[end]|0x20 == 'e' || data[start] == '0' && end > start+1 {
		return 0, failed
	}
	return value, end
}

// memberAfter returns the member at data[at], or nil if the JSON is malformed.
func (p *Parser) memberAfter(last *member, n *node, data []byte, start int) *member {
	for _, m := range &last.next {
		if m.isAt(data, start) {
			return m
		}
	}
	depth := p.depth
	p.depth = 0 // The caller keeps count.
	at, more := p.nextItem(data, start, last == &n.members.start, '}')
	keyStart, keyEnd := at, 0
	if p.depth = depth; more {
		keyEnd, at = jsonl.SkipKey(data, at)
	}
	if at < 0 {
		return nil
	}
	m := n.members.byText[string(data[start:at])]
	if m == nil {
		m = &member{text: string(data[start:at]), action: endObject}
		if more {
			m.setField(n.fieldFor(jsonl.Text(&p.scratch, data[keyStart:keyEnd])))
		}
		if len(m.text) > maxMemberBytes {
			return m
		}
		n.members.add(m)
	}
	last.next = [2]*member{m, last.next[0]}
	return m
}

func (all *members) add(m *member) {
	if all.byText == nil || len(all.byText) == maxMembers {
		*all = members{byText: map[string]*member{}}
	}
	var head, mask [16]byte
	copy(mask[:], bytes.Repeat([]byte{0xff}, copy(head[:], m.text)))
	for i := range m.head {
		m.head[i], m.mask[i] = binary.LittleEndian.Uint64(head[8*i:]), binary.LittleEndian.Uint64(mask[8*i:])
	}
	all.byText[m.text] = m
}

func (m *member) setField(f *field) {
	switch m.field = f; {
	case f == nil:
		m.action = skipValue
	case f.quoted, f.Embedded != nil:
		m.action = readOther
	case f.node.Kind == rowtype.String:
		m.action = readString
	case f.node.Kind == rowtype.Int, f.node.Kind == rowtype.Uint:
		m.action = readInteger
	default:
		m.action = readOther
	}
}

// fieldFor returns the field whose name is the key, or else the first whose name differs only in case.
func (n *node) fieldFor(key []byte) (found *field) {
	for i := range n.fields {
		if f := &n.fields[i]; f.Name == string(key) {
			return f
		} else if found == nil && bytes.EqualFold([]byte(f.Name), key) {
			found = f
		}
	}
	return found
}
