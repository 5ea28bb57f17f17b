package shuffle

import (
	"fmt"
)

// Span is where a key or a value is in a block's payload.
type Span struct{ Start, End int }

// Len returns the size of the key or value.
func (s Span) Len() int { return s.End - s.Start }

// In returns the key or value. Appending to it does not change the payload.
func (s Span) In(payload []byte) []byte { return payload[s.Start:s.End:s.End] }

var errMalformed = fmt.Errorf("%w: a pair runs past its block", ErrDamaged)

// PairAt finds the pair that starts at payload[at]. The next one starts at value.End.
func PairAt(payload []byte, at int) (key, value Span, err error) {
	key.Start, key.End = Field(payload, at)
	if value.Start, value.End = Field(payload, key.End); value.End > len(payload) {
		return Span{}, Span{}, errMalformed
	}
	return key, value, nil
}
