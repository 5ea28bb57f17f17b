package staging

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/raftmr/raftmr/internal/id"
)

// Any user who can write in the output's parent may be running a worker, so the
// staging folder must let all of them in. It is protected by its secret name,
// which only the cluster tells them: they can pass through the wrapper, but
// can't list it.
const (
	// Private is the mode of a folder that only its owner may use.
	Private      fs.FileMode = 0o700
	groupShared  fs.FileMode = 0o770
	anyoneShared fs.FileMode = 0o777

	listableByOthers fs.FileMode = 0o044
	// FileBits turns a folder's mode into that of the files in it.
	FileBits fs.FileMode = 0o666
)

// OwnerOf returns the id of the user who owns a file.
func OwnerOf(stat fs.FileInfo) int { return int(stat.Sys().(*syscall.Stat_t).Uid) }
func groupOf(stat fs.FileInfo) int { return int(stat.Sys().(*syscall.Stat_t).Gid) }

// shareLike returns the mode that opens dir to every user who can write in parent.
// If parent's group can, it also changes dir's group to that one.
func shareLike(dir string, parent fs.FileInfo) fs.FileMode {
	owner := OwnerOf(parent)
	mode := Private
	if parent.Mode()&0o020 != 0 {
		mode = anyoneShared
		if parent.Mode()&0o002 == 0 && os.Chown(dir, -1, groupOf(parent)) == nil {
			mode = groupShared | fs.ModeSetgid
		}
	}
	if parent.Mode()&0o002 != 0 || owner != os.Geteuid() && owner != 0 {
		mode |= anyoneShared
	}
	return mode
}

// Modes holds the permissions of the files and folders that a worker makes.
type Modes struct {
	// Staged is for folders within the staging folder.
	Staged fs.FileMode
	// Written is for an attempt's files, which a worker of another user may
	// have to read when it commits. Until then the secret name protects them.
	Written fs.FileMode
	// Output is for the output's folders and, without its execute bits, its files.
	Output fs.FileMode
	// grantee is the client's user id if the mode Output would deny that user access,
	// and otherwise 0.
	grantee int
}

// Modes returns the permissions for this worker's files. The output gets those that
// the client's umask allows, which the mode of the lease file shows. If this worker
// is another user, the client gets access through the parent folder's group, or else
// through [Modes.Grant].
func (l *Local) Modes() (Modes, error) {
	staging, err := os.Stat(l.Staging)
	if err != nil {
		return Modes{}, err
	}
	lease, err := os.Stat(l.Path(LeaseName))
	if err != nil {
		return Modes{}, err
	}
	parent, err := os.Stat(l.Parent())
	if err != nil {
		return Modes{}, err
	}
	modes := Modes{Staged: staging.Mode().Perm(), Output: lease.Mode().Perm() | lease.Mode()&0o444>>2 | Private}
	if client := OwnerOf(lease); client != os.Geteuid() {
		inParentsGroup := staging.Mode()&fs.ModeSetgid != 0
		if !inParentsGroup { // The worker's own group gets no more than everyone.
			modes.Output = modes.Output&^0o070 | modes.Output&0o007<<3
		}
		switch {
		case client == 0:
		case inParentsGroup && parent.Mode()&0o002 == 0:
			modes.Output |= 0o070
		case modes.Output&0o004 == 0:
			modes.grantee = client
		}
	}
	if modes.Written = modes.Output; modes.Staged == anyoneShared {
		modes.Written |= 0o055
	}
	return modes, nil
}

// Restricts reports whether an attempt's files must change their permissions to be published.
func (m Modes) Restricts() bool { return m.Written != m.Output }

// Restrict gives an attempt's file the permissions of the output.
func (m Modes) Restrict(path string) error {
	if m.Restricts() {
		if err := os.Chmod(path, m.Output&FileBits); err != nil {
			return err
		}
	}
	return m.Grant(path, m.Output&FileBits)
}

// MakeOutputFolder makes a folder that will be part of the output.
func (m Modes) MakeOutputFolder(path string) error {
	if err := MakeFolder(path, m.Output); err != nil {
		return err
	}
	return m.Grant(path, m.Output)
}

// Grant lets the grantee, if any, use a file or folder that has this mode. A worker
// that runs as root changes the owner. Any other worker sets a POSIX ACL.
func (m Modes) Grant(path string, mode fs.FileMode) error {
	if m.grantee == 0 || os.Chown(path, m.grantee, -1) == nil {
		return nil
	}
	// Some mounts show one owner for everybody's files.
	if stat, err := os.Stat(path); err != nil || OwnerOf(stat) == m.grantee {
		return err
	}
	return setACL(path, mode, m.grantee)
}

// checkGrants fails if this worker would make an output that the client can't read.
func (l *Local) checkGrants() error {
	modes, err := l.Modes()
	if err != nil || modes.grantee == 0 {
		return err
	}
	probe := l.Path("probe-" + id.Random(8))
	defer os.Remove(probe)
	if err = modes.MakeOutputFolder(probe); errors.Is(err, errors.ErrUnsupported) {
		return unfitError{fmt.Errorf("this worker is another user than the client, and the file system of %s has no POSIX ACLs "+
			"with which to let only the client read the output; put the output in a folder that only a group of both users can write, "+
			"or submit with umask 022 to let everyone read it", l.Parent())}
	}
	return err
}

// unfitError says why this worker can't take part in a job. It matches ErrNotVisible.
type unfitError struct{ error }

func (unfitError) Is(target error) bool { return target == ErrNotVisible }

// MakeFolder makes a folder with the mode, whatever the umask. It ignores a
// failure to add permissions, since some file systems have none.
func MakeFolder(path string, mode fs.FileMode) error {
	if err := os.Mkdir(path, mode.Perm()); err != nil {
		return err
	}
	widen(path, mode)
	return nil
}

// MakeCache makes the folder for --cache, unless it exists. It has no secret name
// to protect it, so on a cluster it is shared only with a group that can write in its parent.
func MakeCache(dir string, embedded bool) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o777); err != nil {
		return err
	}
	if err := os.Mkdir(dir, Private); errors.Is(err, fs.ErrExist) {
		return unix.Access(dir+"/.", unix.W_OK)
	} else if err != nil {
		return err
	}
	parent, err := os.Stat(filepath.Dir(dir))
	if err == nil && !embedded {
		if mode := shareLike(dir, parent); mode.Perm() == groupShared {
			widen(dir, mode)
		}
	}
	return err
}

// widen adds permissions to a folder. It keeps an inherited setgid bit, which
// passes the folder's group on to what is made in it.
func widen(folder string, mode fs.FileMode) {
	if stat, err := os.Stat(folder); err == nil && stat.Mode()&mode != mode {
		_ = os.Chmod(folder, mode|stat.Mode()&fs.ModeSetgid)
	}
}

// MakeFile is like MakeFolder for a new file, which gets no execute bits.
func MakeFile(path string, folderMode fs.FileMode) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, folderMode&FileBits)
	if err == nil {
		_ = f.Chmod(folderMode & FileBits)
	}
	return f, err
}
