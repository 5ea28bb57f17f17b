// Package blob reads local files and S3 objects through one interface.
//
// A location is an absolute path or an s3://bucket/key address. Reads are
// pinned: a reader never mixes two versions of a file without saying so.
// Missing and forbidden locations give errors that match [fs.ErrNotExist] and
// [fs.ErrPermission] in both stores.
package blob

import (
	"context"
	"errors"
	"io"
	"time"
)

// ErrChanged means that a file is no longer the version that was asked for.
var ErrChanged = errors.New("changed or was removed since it was listed")

// ParallelRequests is how many requests or syncs to make at once, in order to
// hide the latency of remote storage.
const ParallelRequests = 16

// Kind says what a location holds.
type Kind uint8

// The kinds of location.
const (
	File Kind = iota
	Folder
	// Special is a pipe, socket or device.
	Special
	// BrokenLink is a symbolic link that leads nowhere. Only Walk reports it.
	BrokenLink
	// Archived is an object that must be restored before it can be read.
	Archived
)

// Info describes a location, with symbolic links followed.
type Info struct {
	Location string
	Kind     Kind
	Size     int64
	// Version is a file's modification time or an object's ETag.
	Version string
	// Inode tells a file from another with the same size and time. It is 0 on
	// S3, and on file systems whose inode numbers are not stable. The device
	// number is left out, as each host has its own for a shared file system.
	Inode uint64
	// Born is when the inode was made, in Unix nanoseconds, or 0 if that is
	// unknown. A new file often gets the inode number of one just removed.
	Born int64
	// Modified is set only by [S3.List].
	Modified time.Time
}

// SameInode reports whether both are known to describe one file, perhaps at different times.
func (i Info) SameInode(other Info) bool {
	return i.Inode != 0 && i.Inode == other.Inode && (i.Born == other.Born || i.Born == 0 || other.Born == 0)
}

// Same reports whether both describe one version of a file.
func (i Info) Same(other Info) bool {
	return i.Kind == other.Kind && i.Size == other.Size && i.Version == other.Version &&
		(i.Inode == 0 || other.Inode == 0 || i.SameInode(other))
}

// Filter narrows a walk. Paths are relative to the walked folder.
type Filter struct {
	// Prefix starts every path wanted. It holds no slash.
	Prefix string
	// Keep, if set, is asked about each folder and file on the way down.
	Keep func(path string) bool
}

// Store is a place that holds files.
type Store interface {
	Stat(ctx context.Context, location string) (Info, error)
	// Walk visits everything but folders below a folder, in no fixed order.
	Walk(ctx context.Context, folder string, filter Filter, visit func(path string, info Info) error) error
	// Open reads a file from offset to its end. If file.Version is set, Open or
	// Read fails with ErrChanged rather than reach the end of another version.
	// The caller expects to read about expect bytes; 0 means all.
	Open(ctx context.Context, file Info, offset, expect int64) (io.ReadCloser, error)
}

// For returns the store that holds a location.
func For(location string) Store {
	if IsS3(location) {
		return S3{}
	}
	return Local{}
}

// Stat describes a location in whichever store holds it.
func Stat(ctx context.Context, location string) (Info, error) {
	return For(location).Stat(ctx, location)
}

// Open is [Store.Open] on whichever store holds the file.
func Open(ctx context.Context, file Info, offset, expect int64) (io.ReadCloser, error) {
	return For(file.Location).Open(ctx, file, offset, expect)
}
