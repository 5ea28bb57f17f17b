package shuffle

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

type block struct {
	partition int
	payload   string
}

var (
	blocks = []block{{2, "one"}, {0, "two"}, {0, "three"}, {2, "four"}}
	wanted = []string{"twothree", "", "onefour"}
)

func write(t testing.TB, blocks []block) (data, digest []byte) {
	t.Helper()
	var file bytes.Buffer
	w := NewWriter(&file, len(wanted))
	for _, b := range blocks {
		if err := w.WriteBlock(b.partition, []byte(b.payload[:1]), []byte(b.payload[1:])); err != nil {
			t.Fatal(err)
		}
	}
	digest, err := w.Finish()
	if err != nil {
		t.Fatal(err)
	}
	return file.Bytes(), digest
}

// frame is what a worker would send for a partition of a file with this content.
func frame(t testing.TB, dir string, data, digest []byte, partition int) ([]byte, error) {
	t.Helper()
	file, err := os.Create(filepath.Join(dir, "map"))
	if err == nil {
		_, err = file.Write(data)
	}
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	extents, err := Partition(file, digest, partition)
	var body []byte
	for _, extent := range extents {
		body = append(body, data[extent.Offset:][:extent.Length]...)
	}
	return append(AppendFrameHeader(nil, 7, int64(len(body))), body...), err
}

func readAll(r *Reader) (all string, err error) {
	for {
		size, err := r.Next()
		if errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return all, err
		}
		payload := make([]byte, size)
		if err := r.ReadPayload(payload); err != nil {
			return all, err
		}
		all += string(payload)
	}
}

// damaged reports whether any reducer refuses data. The others must get their own bytes.
func damaged(t testing.TB, dir string, data, digest []byte) (caught bool) {
	t.Helper()
	for partition, want := range wanted {
		var got string
		stream, err := frame(t, dir, data, digest, partition)
		if err == nil {
			got, err = readAll(NewReader(bytes.NewReader(stream)))
		}
		if errors.Is(err, ErrDamaged) {
			caught = true
		} else if err != nil || got != want {
			t.Fatalf("partition %d: got %q and %v, want %q", partition, got, err, want)
		}
	}
	return caught
}

func TestAnyFlippedByteOrCutFileIsCaught(t *testing.T) {
	dir := t.TempDir()
	data, digest := write(t, blocks)
	if damaged(t, dir, data, digest) {
		t.Fatal("a sound file was refused")
	}
	for i := range data {
		for _, flip := range []byte{1, 0xff} {
			data[i] ^= flip
			if !damaged(t, dir, data, digest) {
				t.Errorf("flipping %#x in byte %d went unnoticed", flip, i)
			}
			data[i] ^= flip
		}
		if !damaged(t, dir, data[:i], digest) {
			t.Errorf("cutting the file at byte %d went unnoticed", i)
		}
	}
}

func TestACutStreamIsBlamedOnTheMapBeingRead(t *testing.T) {
	data, digest := write(t, blocks)
	second, err := frame(t, t.TempDir(), data, digest, 2)
	if err != nil {
		t.Fatal(err)
	}
	first := append(AppendFrameHeader(nil, 3, int64(len(second)-frameHeaderBytes)), second[frameHeaderBytes:]...)
	for cut := 1; cut < len(second); cut++ {
		r := NewReader(bytes.NewReader(slices.Concat(first, second[:cut])))
		_, err := readAll(r)
		if blamed := errors.Is(err, ErrDamaged); err == nil || blamed != (cut >= frameHeaderBytes) || blamed && r.Map != 7 {
			t.Errorf("cut at %d: got %v in map %d", cut, err, r.Map)
		}
	}
}

func TestTheDigestFollowsTheContent(t *testing.T) {
	_, digest := write(t, blocks)
	if _, again := write(t, blocks); !bytes.Equal(again, digest) {
		t.Error("the same blocks gave another digest")
	}
	for _, last := range []block{{2, "foul"}, {1, "four"}} {
		if other, _ := write(t, append(blocks[:3:3], last)); !damaged(t, t.TempDir(), other, digest) {
			t.Errorf("a file that ends in %v passed for the original", last)
		}
	}
}

func FuzzFile(f *testing.F) {
	data, digest := write(f, blocks)
	f.Add(0, []byte{0xff, 0xff, 0xff, 0x7f})
	f.Add(len(data)-16, []byte{0xff, 0xff, 0xff, 0xff, 0, 0, 0, 1})
	f.Add(len(data)-int(footerBytes)-entryBytes, make([]byte, entryBytes))
	f.Fuzz(func(t *testing.T, at int, patch []byte) {
		changed := slices.Clone(data)
		copy(changed[uint(at)%uint(len(data)):], patch)
		if caught := damaged(t, t.TempDir(), changed, digest); caught && bytes.Equal(changed, data) {
			t.Error("a sound file was refused")
		}
	})
}
