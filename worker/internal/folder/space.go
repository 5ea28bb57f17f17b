package folder

import "golang.org/x/sys/unix"

// Space is the room on a disk.
type Space struct {
	FreeBytes, TotalBytes uint64
	// A file system that doesn't count files reports none in all.
	FreeFiles, TotalFiles uint64
}

// Space measures the folder's disk, as an ordinary user may fill it.
func (f *Folder) Space() (Space, error) {
	var s unix.Statfs_t
	if err := unix.Statfs(f.dir, &s); err != nil {
		return Space{}, err
	}
	block := uint64(s.Bsize)
	return Space{FreeBytes: s.Bavail * block, TotalBytes: s.Blocks * block, FreeFiles: s.Ffree, TotalFiles: s.Files}, nil
}

// Full reports whether too little is left to start a task: 64 MiB or 256
// files, or a sixteenth of a disk too small for those to make sense.
func (s Space) Full() bool { return s.below(1) }

// Roomy reports whether a disk that was full can be used again. It asks for
// twice what Full does, so that a worker doesn't come and go at the edge.
func (s Space) Roomy() bool { return !s.below(2) }

func (s Space) below(reserves uint64) bool {
	return s.FreeBytes < reserves*min(64<<20, s.TotalBytes/16) ||
		s.FreeFiles < reserves*min(256, s.TotalFiles/16)
}
