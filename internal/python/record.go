package python

import (
	"github.com/raftmr/raftmr/internal/engine/codec"
	"github.com/raftmr/raftmr/internal/pipeline"
	"github.com/raftmr/raftmr/internal/python/pickle"
)

// record is a Python value on its way through Go. Its Key is empty until a step
// needs one. Then the value, which must be a pair, is split into the two fields.
type record = pipeline.Pair[string, value]

type value struct {
	// Spelling goes with the record's Key.
	Spelling pickle.Spelling
	// Order is the key to sort by, on the way to a sort.
	Order string
	// Item is the pickle of the whole value, or of the pair's second half.
	Item string
}

type data = pipeline.Data[record]

// whole returns a record that has not been split.
func whole(item string) record { return record{Value: value{Item: item}} }

// setWhole is whole for a hot loop, where setting each field is faster than copying a record.
func setWhole(r *record, item string) {
	r.Key, r.Value.Spelling, r.Value.Order, r.Value.Item = "", 0, "", item
}

// appendItem adds the pickle of a record's whole value.
func appendItem(dst []byte, r *record) []byte {
	if r.Key == "" {
		return append(dst, r.Value.Item...)
	}
	return append(append(pickle.AppendKey(dst, r.Key, r.Value.Spelling), r.Value.Item...), pickle.OpTuple2)
}

// appendBatch adds a batch of records.
func appendBatch(dst []byte, records []record, sharer *pickle.Sharer) []byte {
	dst = append(dst, pickle.BatchStart...)
	for i := range records {
		if r := &records[i]; r.Key == "" {
			dst = sharer.Append(dst, r.Value.Item)
		} else {
			dst = appendItem(dst, r)
		}
	}
	sharer.Reset()
	return append(dst, pickle.BatchEnd...)
}

// addSmallInts replaces each run of small ints that have one key with their sum, which spares Python those records.
func addSmallInts(records []record, heap *codec.Heap) []record {
	kept, item := records[:0], make([]byte, 0, 16)
	for first := 0; first < len(records); {
		sum, small := pickle.SmallInt(records[first].Value.Item)
		end := first + 1
		for ; small && end < len(records) && records[end].Key == records[first].Key; end++ {
			n, small := pickle.SmallInt(records[end].Value.Item)
			if !small {
				break
			}
			sum += n // A batch has too few to overflow.
		}
		if kept = append(kept, records[first]); end > first+1 {
			kept[len(kept)-1].Value.Item = heap.String(pickle.AppendInt(item, sum))
		}
		first = end
	}
	return kept
}
