package worker

import (
	"context"
	"fmt"
	"time"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/tasktable"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/worker/internal/folder"
)

// watchDisk has a goroutine to itself, since a disk that hangs must hold up nothing else.
func (m *member) watchDisk(ctx context.Context) {
	for ticks := time.Tick(tick); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		if deleted, err := m.folder.Reclaim(); deleted && err == nil {
			m.Logger.Warn("the data folder was deleted, and has been made again", "folder", m.Dir)
		}
		m.checkDisk()
	}
}

// checkDisk pauses the worker when its disk is full, and resumes it when there
// is room. A disk that can't be measured counts as having room, since a task
// will run into the cause and name it.
func (m *member) checkDisk() folder.Space {
	space, _ := m.folder.Space()
	var disk tasktable.Disk
	if space.Full() || (m.diskFull.Load() && !space.Roomy()) {
		disk = tasktable.Disk{Full: fmt.Sprintf("the disk of its data folder %q is full", m.Dir), Scratch: m.scratchUse(space)}
	}
	var changed bool
	m.tasks.with(func(table *tasktable.Table) {
		changed = table.SetDisk(disk)
		m.diskFull.Store(disk.Full != "")
	})
	switch {
	case changed && disk.Full != "":
		m.Logger.Warn("the disk is full; taking no tasks until there is room", "folder", m.Dir, "free_bytes", space.FreeBytes)
	case changed:
		m.Logger.Info("the disk has room again", "folder", m.Dir)
	}
	return space
}

// scratchUse lists the jobs' map output, unless deleting all of it would still
// leave the disk full. The disk is then full of something else.
func (m *member) scratchUse(space folder.Space) (uses []*wire.ScratchUse) {
	var names []id.Job
	m.tasks.with(func(table *tasktable.Table) { names = table.Jobs() })
	for _, name := range names {
		if j := m.tasks.job(name); j != nil {
			if files, bytes := j.ScratchUse(); files > 0 {
				uses = append(uses, &wire.ScratchUse{Job: string(name), Bytes: bytes})
				space.FreeFiles, space.FreeBytes = space.FreeFiles+uint64(files), space.FreeBytes+uint64(bytes)
			}
		}
	}
	if !space.Roomy() {
		return nil
	}
	return uses
}
