package input

import (
	"testing"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/manifest"
	"github.com/raftmr/raftmr/internal/taskproto"
)

func TestDefaultSizesFollowTheInput(t *testing.T) {
	for _, c := range []struct {
		bytes          int64
		maps, reducers int
	}{
		{0, 1, 1}, {1 << 20, 1, 1}, {20e6, 5, 8},
		{100e6, 24, 16}, {300e6, 72, 32},
		{1e9, 120, 64}, {1 << 30, 64, 64}, {10e9, 75, 256},
		{100 << 30, 800, 2048},
	} {
		plan := planOf(t, sparse(t, "a", c.bytes))
		if plan.Maps() != c.maps || plan.Planning(&manifest.Manifest{}).DefaultReducers != c.reducers || plan.Bytes() != c.bytes {
			t.Errorf("%+v: %d maps, %d reducers", c, plan.Maps(), plan.Planning(&manifest.Manifest{}).DefaultReducers)
		}
	}
}

func planFor(t *testing.T, job *manifest.Manifest, slots int, planned taskproto.Planned) simplePlan {
	t.Helper()
	plan, err := NewPlan(t.Context(), job, slots, stagingFor(t), func(planning taskproto.Planning) (taskproto.Planned, error) {
		stages, err := mapStage(planning)
		planned.Plan = stages.Plan
		return planned, err
	})
	check(t, err)
	return simplePlan{plan, plan.Sources[0]}
}

func TestASmallClusterJoinsSplitsOnlyWhereTheOutputCannotTell(t *testing.T) {
	joinable := taskproto.Planned{JoinSplits: true}
	for name, c := range map[string]struct {
		slots   int
		planned taskproto.Planned
		adjust  func(*manifest.Manifest)
		maps    int
	}{
		"one slot":         {1, joinable, nil, 8},
		"two slots":        {2, joinable, nil, 8},
		"eight slots":      {8, joinable, nil, 32},
		"64 slots":         {64, joinable, nil, 120},
		"unknown slots":    {0, joinable, nil, 120},
		"no promise":       {2, taskproto.Planned{}, nil, 120},
		"map-only":         {2, joinable, func(m *manifest.Manifest) { m.Reducers = 0 }, 120},
		"skipping records": {2, joinable, func(m *manifest.Manifest) { m.Options.SkipBadRecords = 1 }, 120},
		"a given size":     {2, joinable, func(m *manifest.Manifest) { m.Input.SplitBytes = 8 << 20 }, 120},
	} {
		job := sparse(t, "a", 1e9)
		if c.adjust != nil {
			c.adjust(job)
		}
		apart, joined := planFor(t, job, 0, c.planned), planFor(t, job, c.slots, c.planned)
		if joined.Maps() != c.maps || joined.Stages[0].Tasks != c.maps {
			t.Errorf("%s: %d maps, want %d", name, joined.Maps(), c.maps)
		}
		var split id.Task
		for task := range id.Task(joined.Maps()) {
			for _, segment := range joined.Split(task).Segments {
				if want := apart.Split(split).Segments[0]; segment.Offset != want.Offset || segment.Length != want.Length {
					t.Fatalf("%s: split %d is %+v, want %+v", name, split, segment, want)
				}
				split++
			}
		}
		if int(split) != apart.Maps() {
			t.Errorf("%s: the tasks have %d of %d splits", name, split, apart.Maps())
		}
	}
}

func TestAFastMapGetsLargeSplitsOfPlainLocalFilesOnly(t *testing.T) {
	for file, want := range map[manifest.File]int64{
		{Name: "a", Location: "/a", Size: 1e9}:           128 << 20,
		{Name: "a.gz", Location: "/a.gz", Size: 1e9 / 4}: 8 << 20,
		{Name: "a", Location: "s3://b/a", Size: 1e9}:     8 << 20,
	} {
		if got := defaultSplitBytes([]manifest.File{file}, 0, true); got != want {
			t.Errorf("%s: got splits of %d bytes, want %d", file.Location, got, want)
		}
	}
}
