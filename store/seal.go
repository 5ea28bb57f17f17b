package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"

	"github.com/raftmr/raftmr/store/internal/boltfile"
)

// A seal says what the log file should hold. It is written in the transaction
// that it describes, so it costs no sync and is never out of date. An entry's
// own checksum can't show that the entry is missing, or that a page has gone
// back to an earlier version, and the term and the vote have no other checksum.
type seal struct {
	transaction uint64
	sum         contentSum
}

// contentSum adds up the checksums of all the keys and values in the log file,
// except the seal's. Being a sum, it can be updated one key at a time.
type contentSum uint64

// sumOf returns one key's share of the sum. An absent key has no value, and no share.
func sumOf(key, value []byte) contentSum {
	if len(value) == 0 {
		return 0
	}
	return 1<<32 + contentSum(crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, value))
}

func (s seal) encode() []byte {
	return binary.BigEndian.AppendUint64(encodeUint64(s.transaction), uint64(s.sum))
}

// decodeSeal turns anything that is not a seal into one that matches no file.
func decodeSeal(b []byte) seal {
	if len(b) != 16 {
		return seal{}
	}
	return seal{binary.BigEndian.Uint64(b), contentSum(binary.BigEndian.Uint64(b[8:]))}
}

// checkSeal returns the sum of the file's contents, and an error if its seal says otherwise.
func checkSeal(f *boltfile.File) (contentSum, error) {
	var stored seal
	found := seal{transaction: f.Transaction}
	for _, pairs := range f.Buckets {
		for _, p := range pairs {
			if bytes.Equal(p.Key, keySeal) {
				stored = decodeSeal(p.Value)
			} else {
				found.sum += sumOf(p.Key, p.Value)
			}
		}
	}
	if found != stored {
		return found.sum, errors.New("its entries, term and vote are not the ones that were last written")
	}
	return found.sum, nil
}
