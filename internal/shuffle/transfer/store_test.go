package transfer

import (
	"bytes"
	"errors"
	"os"
	"testing"
	"time"
)

// keptOpen returns the file of the rig's first task, which a fetch has just read.
func (r *rig) keptOpen() *openFile {
	r.Helper()
	if got, err := r.fetch(0); err != nil || !bytes.Equal(got, r.want(0)) {
		r.Fatalf("got %d bytes and %v", len(got), err)
	}
	file, err := r.stores[0].acquire(r.list[0].Attempt)
	r.check(err)
	return file
}

func isClosed(f *openFile) bool {
	_, err := f.file.Stat()
	return errors.Is(err, os.ErrClosed)
}

func TestAKeptFileIsClosedOnceItIsDiscardedAndNobodyReadsIt(t *testing.T) {
	r := newRig(t, 1, time.Minute)
	r.addMaps(2)
	file := r.keptOpen()
	if r.stores[0].Discard(r.list[0].Attempt); isClosed(file) {
		t.Error("the file was closed under its reader")
	}
	if file.release(); !isClosed(file) {
		t.Error("the discarded file still takes up space")
	}
	r.expectMissing("task 0", r.list[0].Attempt)
}

func TestAKeptFileIsSoonClosedSoThatItsLossIsNoticed(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1, time.Minute)
	r.addMaps(1)
	file := r.keptOpen()
	file.release()
	r.check(os.Remove(r.stores[0].Path(r.list[0].Attempt)))
	for deadline := time.Now().Add(time.Minute); !isClosed(file); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the file is still open")
		}
	}
	r.expectMissing("task 0", r.list[0].Attempt)
}

func TestAFetchMayReadMoreFilesThanCanBeKeptOpen(t *testing.T) {
	r := newRig(t, 2, time.Minute)
	r.addMaps(cap(keptFiles) + 10)
	for range 2 {
		r.keptOpen().release()
	}
}
