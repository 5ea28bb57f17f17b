package store

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/raft"
)

// storedEntry is a log entry as the log file holds it, in MessagePack.
type storedEntry struct {
	Index, Term uint64
	Type        raft.LogType
	Data        []byte
	// Extensions ends with the entry's checksum, which bbolt lacks.
	Extensions []byte
}

var (
	msgpack    = new(codec.MsgpackHandle)
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func checksum(e *raft.Log) uint32 {
	head := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte{byte(e.Type)}, e.Index), e.Term)
	return crc32.Update(crc32.Checksum(append(head, e.Extensions...), castagnoli), castagnoli, e.Data)
}

func encodeEntry(e *raft.Log) (encoded []byte, err error) {
	extensions := binary.BigEndian.AppendUint32(slices.Clip(e.Extensions), checksum(e))
	err = codec.NewEncoderBytes(&encoded, msgpack).Encode(storedEntry{e.Index, e.Term, e.Type, e.Data, extensions})
	return encoded, err
}

// decodeEntry fills e with the entry that should have the given index. It keeps
// no reference to encoded.
func decodeEntry(index uint64, encoded []byte, e *raft.Log) error {
	var s storedEntry
	err := codec.NewDecoderBytes(encoded, msgpack).Decode(&s)
	if end := len(s.Extensions) - crc32.Size; err == nil && end >= 0 {
		*e = raft.Log{Index: s.Index, Term: s.Term, Type: s.Type, Data: s.Data, Extensions: s.Extensions[:end]}
		if binary.BigEndian.Uint32(s.Extensions[end:]) == checksum(e) && e.Index == index {
			return nil
		}
	}
	return fmt.Errorf("log entry %d fails its checksum", index)
}

// position identifies a log entry.
type position struct{ Term, Index uint64 }

func positionOf(e *raft.Log) position { return position{e.Term, e.Index} }

// after is the comparison by which Raft grants votes.
func (p position) after(q position) bool {
	return p.Term > q.Term || p.Term == q.Term && p.Index > q.Index
}
