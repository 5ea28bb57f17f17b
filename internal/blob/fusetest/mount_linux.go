package fusetest

import (
	"context"
	"os"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
)

// Options are the ways in which a mount differs from the folder behind it. No
// mount has extended attributes or ACLs, and each numbers its inodes differently.
type Options struct {
	// CacheAttributes has the kernel remember sizes and times for an hour.
	CacheAttributes bool
	// NoFolderRename refuses to rename folders, as gcsfuse does.
	NoFolderRename bool
}

// Mount shows the folder source at the empty folder target until the test ends.
// The test is skipped if it may not mount, unless RAFTMR_TEST_ALL=1.
func Mount(t testing.TB, source, target string, options Options) {
	t.Helper()
	loopback, err := fs.NewLoopbackRoot(source)
	if err != nil {
		t.Fatal(err)
	}
	root := loopback.(*fs.LoopbackNode)
	// Inode numbers are derived from this number and the real ones.
	root.RootData.Dev += mounts.Add(1) << 40
	var timeout time.Duration
	if options.CacheAttributes {
		timeout = time.Hour
	}
	server, err := fs.Mount(target, &node{root, options}, &fs.Options{
		AttrTimeout: &timeout, EntryTimeout: &timeout,
		MountOptions: fuse.MountOptions{DirectMountStrict: true, AllowOther: true, DisableXAttrs: true, Options: []string{"default_permissions"}},
	})
	if err != nil && os.Getenv("RAFTMR_TEST_ALL") != "1" {
		t.Skipf("needs root and FUSE: %v", err)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := server.Unmount(); err != nil {
			t.Error(err)
		}
	})
}

var mounts atomic.Uint64

type node struct {
	*fs.LoopbackNode
	options Options
}

func (n *node) WrapChild(_ context.Context, child fs.InodeEmbedder) fs.InodeEmbedder {
	return &node{child.(*fs.LoopbackNode), n.options}
}

func (n *node) Rename(ctx context.Context, name string, newParent fs.InodeEmbedder, newName string, flags uint32) syscall.Errno {
	if child := n.GetChild(name); n.options.NoFolderRename && child != nil && child.IsDir() {
		return syscall.ENOTSUP
	}
	return n.LoopbackNode.Rename(ctx, name, newParent, newName, flags)
}

func (*node) Setxattr(context.Context, string, []byte, uint32) syscall.Errno { return syscall.ENOTSUP }
