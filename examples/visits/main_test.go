package main

import (
	"testing"

	"github.com/raftmr/raftmr/mr/mrtest"
)

func TestViewsInAnyOrderBecomeVisits(t *testing.T) {
	result := mrtest.Run(t, job, mrtest.Config{Files: map[string]string{
		"a.tsv": "u1\t2025-05-01T12:00:00Z\t/late\nu10\t2025-05-01T09:05:00Z\t/other\nu1\t2025-05-01T11:20:00+02:00\t/cart\n",
		"b.tsv": "u1\t2025-05-01T09:00:00Z\t/home\n",
	}})
	want := "u1\t2025-05-01T09:00:00Z\t2\t/home\t/cart\n" +
		"u1\t2025-05-01T12:00:00Z\t1\t/late\t/late\n" +
		"u10\t2025-05-01T09:05:00Z\t1\t/other\t/other\n"
	if got := result.Text(); got != want || result.Counters["visits.total"] != 3 {
		t.Errorf("got %q and %v, want %q", got, result.Counters, want)
	}
}
