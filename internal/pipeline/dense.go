package pipeline

import (
	"encoding/binary"
	"unsafe"

	"github.com/raftmr/raftmr/internal/engine/codec"
	"github.com/raftmr/raftmr/internal/engine/column"
	"github.com/raftmr/raftmr/internal/engine/memory"
)

// denseIndex finds the entries of a [table] whose keys are integers. It has a place
// for every number in their range, so it needs no hash and compares no key. It fits
// in the memory of the table's slots if a third of those numbers are keys.
//
// A place has the offset of its key's last entry, shifted left by one bit. If the
// key has a single value of up to three bytes, the place has that instead, which
// saves a second cache miss. Its first byte is then the length, shifted left, plus one.
type denseIndex struct {
	table  *table
	places []uint32
	// offset is where the places start in the table's space, and least is the key of the first.
	offset int
	least  int64

	// These are for one column of keys.
	integers [column.MaxRows]int64
	contents [column.MaxRows]uint32
}

const (
	placeBytes = 4
	holdsValue = 1
)

// insertAll adds entries with these keys. Once all are added, call inlineValues.
func (d *denseIndex) insertAll(keys *column.Bytes, entries []uint32) {
	integers := d.integers[:len(entries)]
	codec.Int64s.DecodeAll(column.Slice(integers), keys, nil)
	for _, key := range integers {
		place := unsafe.Pointer(&d.places[key-d.least])
		memory.Prefetch(place, place)
	}
	for row, key := range integers {
		place := &d.places[key-d.least]
		d.table.link(*place>>1, entries[row])
		*place = entries[row] << 1
	}
}

// inlineValues moves the values that are short enough into their places.
func (d *denseIndex) inlineValues() {
	for i, place := range d.places {
		f := d.table.foundAt(place >> 1)
		if length := f.end - f.start; f.end != 0 && f.last == noEntry && length < placeBytes {
			// Every platform that runs jobs is little-endian. Bytes past the value do no harm.
			d.places[i] = binary.LittleEndian.Uint32(d.table.space[f.start:])<<8 | length<<1 | holdsValue
		}
	}
}

// findAll looks up each key.
func (d *denseIndex) findAll(keys column.Of[int64], results []found) {
	places, contents, inlined := d.places, d.contents[:len(results)], uint32(holdsValue)
	var starts [column.MaxRows]unsafe.Pointer
	for row := range contents {
		starts[uint8(row)] = unsafe.Pointer(&places[min(uint64(*keys.At(row)-d.least), uint64(len(places)-1))])
	}
	memory.PrefetchEach(starts[:len(contents)], 0)
	for row := range contents {
		var content uint32
		if i := uint64(*keys.At(row) - d.least); i < uint64(len(places)) {
			content = places[i]
		}
		contents[row], inlined = content, inlined&content
	}
	for row := 0; row < len(contents) && inlined == 0; row++ {
		if contents[row]&holdsValue == 0 {
			d.table.prefetch(contents[row] >> 1)
		}
	}
	for row, content := range contents {
		if content&holdsValue == 0 {
			results[row] = d.table.foundAt(content >> 1)
			continue
		}
		start := uint32(d.offset) + uint32(*keys.At(row)-d.least)*placeBytes + 1
		results[row] = found{start: start, end: start + content&0xff>>1}
	}
}
