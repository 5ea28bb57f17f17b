package client

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestSlowStorageIsAwaitedAndHungStorageIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		silence, hung := errors.New("no answer"), make(chan struct{})
		defer close(hung)
		slow := func() error {
			time.Sleep(time.Hour)
			return nil
		}
		if err := whileProbing(slow, func() {}, silence); err != nil {
			t.Errorf("an hour's work on storage that answers gave %v", err)
		}
		hang := func() { <-hung }
		if err := whileProbing(func() error { hang(); return nil }, hang, silence); !errors.Is(err, silence) {
			t.Errorf("work on storage that hangs gave %v", err)
		}
	})
}
