package staging

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"github.com/raftmr/raftmr/internal/id"
)

// Whoever can write the output's parent may be a worker, so staging must let
// them in, but only if the cluster has told them the secret name: others can
// pass through the shell and can't list it.
const (
	private      fs.FileMode = 0o700
	groupShared  fs.FileMode = 0o770
	anyoneShared fs.FileMode = 0o777

	listableByOthers fs.FileMode = 0o044
	fileBits         fs.FileMode = 0o666
)

func ownerOf(stat fs.FileInfo) int { return int(stat.Sys().(*syscall.Stat_t).Uid) }
func groupOf(stat fs.FileInfo) int { return int(stat.Sys().(*syscall.Stat_t).Gid) }

// shareLike returns the mode that opens dir to all who can write parent. It
// hands dir to parent's group if that group is among them.
func shareLike(dir string, parent fs.FileInfo) fs.FileMode {
	owner := ownerOf(parent)
	mode := private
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

// access holds the modes of what a worker makes.
type access struct {
	// staged is for folders in staging.
	staged fs.FileMode
	// written is for an attempt's files, which a worker of another user may
	// have to read when it commits. Until then the secret name protects them.
	written fs.FileMode
	// output is for the output's folders and, without its execute bits, its files.
	output fs.FileMode
	// grantee is the client's user if output would shut it out, and otherwise 0.
	grantee int
}

// access gives the output the modes that the client's umask would, which the
// lease file shows. If this worker is another user, the client gets in through
// the parent's group, or else by a grant to it alone.
func (l *local) access() (access, error) {
	staging, err := os.Stat(l.Staging)
	if err != nil {
		return access{}, err
	}
	lease, err := os.Stat(l.path(leaseName))
	if err != nil {
		return access{}, err
	}
	parent, err := os.Stat(l.parent())
	if err != nil {
		return access{}, err
	}
	modes := access{staged: staging.Mode().Perm(), output: lease.Mode().Perm() | lease.Mode()&0o444>>2 | private}
	if client := ownerOf(lease); client != os.Geteuid() {
		inParentsGroup := staging.Mode()&fs.ModeSetgid != 0
		if !inParentsGroup { // The worker's own group gets no more than everyone.
			modes.output = modes.output&^0o070 | modes.output&0o007<<3
		}
		switch {
		case client == 0:
		case inParentsGroup && parent.Mode()&0o002 == 0:
			modes.output |= 0o070
		case modes.output&0o004 == 0:
			modes.grantee = client
		}
	}
	if modes.written = modes.output; modes.staged == anyoneShared {
		modes.written |= 0o055
	}
	return modes, nil
}

// restricts reports whether an attempt's files must change their permissions to be published.
func (a access) restricts() bool { return a.written != a.output }

// restrict gives an attempt's file the permissions of the output.
func (a access) restrict(path string) error {
	if a.restricts() {
		if err := os.Chmod(path, a.output&fileBits); err != nil {
			return err
		}
	}
	return a.grant(path, a.output&fileBits)
}

func (a access) makeOutputFolder(path string) error {
	if err := makeFolder(path, a.output); err != nil {
		return err
	}
	return a.grant(path, a.output)
}

// grant lets the grantee, if any, use a file or folder that has this mode. Root
// makes it the grantee's own. Any other user needs a POSIX ACL.
func (a access) grant(path string, mode fs.FileMode) error {
	if a.grantee == 0 || os.Chown(path, a.grantee, -1) == nil {
		return nil
	}
	// Some mounts show one owner for everybody's files.
	if stat, err := os.Stat(path); err != nil || ownerOf(stat) == a.grantee {
		return err
	}
	return setACL(path, mode, a.grantee)
}

// checkGrants fails if this worker would make an output that the client can't read.
func (l *local) checkGrants() error {
	modes, err := l.access()
	if err != nil || modes.grantee == 0 {
		return err
	}
	probe := l.path("probe-" + id.Random(8))
	defer os.Remove(probe)
	if err = modes.makeOutputFolder(probe); errors.Is(err, errors.ErrUnsupported) {
		return unfitError{fmt.Errorf("this worker is another user than the client, and the file system of %s has no POSIX ACLs "+
			"with which to let only the client read the output; put the output in a folder that only a group of both users can write, "+
			"or submit with umask 022 to let everyone read it", l.parent())}
	}
	return err
}

// unfitError says why this worker can't take part in a job. It matches ErrNotVisible.
type unfitError struct{ error }

func (unfitError) Is(target error) bool { return target == ErrNotVisible }

// makeFolder and makeFile set a mode whatever the umask. They only ever widen
// it, so a file system that has no modes to change does no harm.
func makeFolder(path string, mode fs.FileMode) error {
	if err := os.Mkdir(path, mode.Perm()); err != nil {
		return err
	}
	widen(path, mode)
	return nil
}

// widen keeps an inherited setgid bit, which passes the folder's group on.
func widen(folder string, mode fs.FileMode) {
	if stat, err := os.Stat(folder); err == nil && stat.Mode()&mode != mode {
		_ = os.Chmod(folder, mode|stat.Mode()&fs.ModeSetgid)
	}
}

func makeFile(path string, folderMode fs.FileMode) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, folderMode&fileBits)
	if err == nil {
		_ = f.Chmod(folderMode & fileBits)
	}
	return f, err
}
