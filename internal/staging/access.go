package staging

import (
	"io/fs"
	"os"
	"syscall"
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
	// output is for the output's folders.
	output fs.FileMode
}

// access gives the output the modes that the client's umask would, which the
// lease file shows. Another user's worker also opens it to those who share its
// parent, as the client could not read it otherwise.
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
	output := lease.Mode().Perm() | lease.Mode()&0o444>>2 | private
	if client := ownerOf(lease); client != os.Geteuid() && client != 0 {
		if staging.Mode()&fs.ModeSetgid != 0 && parent.Mode()&0o002 == 0 {
			output |= 0o070
		} else {
			output |= 0o055
		}
	}
	return access{staged: staging.Mode().Perm(), output: output}, nil
}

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
