package staging

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/raftmr/raftmr/internal/id"
)

// Publishing takes two renames, so that staging itself remembers the outcome:
//
//	no decision folder      undecided
//	decision/output         assembled, and waiting to be renamed into place
//	decision/withdrawn      never to be published
//	decision with neither   published
//
// The decision folder is filled under another name and is never empty, so only
// the first rename to it succeeds. Commit and Settle then race to rename
// decision/output, and only one can. The answer holds even if the user has
// already moved the output on.
const (
	decisionName  = "decision"
	assembledName = "output"
	withdrawnName = "withdrawn"
	anchorName    = "anchor"
)

func (l *local) commit(ctx context.Context, winners []id.Attempt) error {
	err := l.decide(func(draft string, modes access) error {
		return l.assemble(ctx, filepath.Join(draft, assembledName), winners, modes)
	})
	if err != nil {
		return err
	}
	step("decided")
	// os.Rename refuses an existing folder, even an empty one, on any file system.
	renameErr := os.Rename(l.path(decisionName+"/"+assembledName), l.Output)
	step("renamed")
	if renameErr != nil {
		switch state, err := l.decision(); {
		case err != nil:
			return err
		case state == withdrawnName:
			return errSettled
		case state == assembledName:
			if _, err := os.Lstat(l.Output); err == nil {
				return errExists(l.Output)
			}
			return renameErr
		}
	}
	return syncAll(l.parentsToSync())
}

func (l *local) settle(context.Context) (published bool, err error) {
	withdrawn := l.path(decisionName + "/" + withdrawnName)
	err = l.decide(func(draft string, modes access) error {
		return makeFolder(filepath.Join(draft, withdrawnName), modes.staged)
	})
	if err != nil {
		return false, err
	}
	renameErr := os.Rename(l.path(decisionName+"/"+assembledName), withdrawn)
	switch state, err := l.decision(); {
	case err != nil:
		return false, err
	case state == assembledName:
		return false, renameErr
	case state == withdrawnName:
		return false, nil
	}
	return true, syncAll(l.parentsToSync())
}

// decide makes the decision folder with what fill puts in it, unless it exists.
func (l *local) decide(fill func(draft string, modes access) error) error {
	modes, err := l.access()
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return l.errNotVisible()
	} else if err != nil {
		return err
	}
	decision := l.path(decisionName)
	if _, err := os.Stat(decision); err == nil {
		return nil
	}
	draft := l.path("draft-" + id.Random(8))
	if err := makeFolder(draft, modes.staged); err != nil {
		return err
	}
	defer os.RemoveAll(draft) //nolint:errcheck // Cleanup takes what this can't.
	if err := touch(filepath.Join(draft, anchorName), modes.staged); err != nil {
		return err
	}
	if err := fill(draft, modes); err != nil {
		return err
	}
	step("drafted")
	if err := os.Rename(draft, decision); err != nil {
		if _, lost := os.Stat(decision); lost != nil {
			return err
		}
	}
	return nil
}

// decision returns assembledName, withdrawnName or, once published, "". It
// looks in the order in which they follow each other, so a rename meanwhile
// can't make it miss both, and at the anchor last, so neither can Cleanup.
func (l *local) decision() (string, error) {
	for _, name := range []string{assembledName, withdrawnName} {
		if _, err := os.Lstat(l.path(decisionName + "/" + name)); !errors.Is(err, fs.ErrNotExist) {
			return name, err
		}
	}
	_, err := os.Lstat(l.path(decisionName + "/" + anchorName))
	return "", err
}

// assemble makes the whole output in the new folder dir, durably.
func (l *local) assemble(ctx context.Context, dir string, winners []id.Attempt, modes access) error {
	err := checkWinners(winners, func(i int) (bool, error) { return exists(ctx, l.path(attemptName(winners[i]))) })
	if err != nil {
		return err
	}
	if err := makeFolder(dir, modes.output); err != nil {
		return err
	}
	folders := []string{dir}
	isFolder := make(map[string]bool)
	for _, winner := range winners {
		from := l.path(attemptName(winner))
		err := fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || name == "." {
				return errors.Join(err, ctx.Err())
			}
			wasFolder, taken := isFolder[name]
			isFolder[name] = entry.IsDir()
			switch to := filepath.Join(dir, name); {
			case taken && wasFolder && entry.IsDir():
				return nil
			case taken:
				return errSameName(name)
			case entry.IsDir():
				folders = append(folders, to)
				return makeFolder(to, modes.output)
			default:
				return linkOrCopy(filepath.Join(from, name), to, modes.output)
			}
		})
		if err != nil {
			return err
		}
		step("linked")
	}
	if err := touch(filepath.Join(dir, successName), modes.output); err != nil {
		return err
	}
	if !l.embedded { // A decision that lost its output in a crash would look published.
		folders = append(folders, filepath.Dir(dir))
	}
	return syncAll(folders)
}

// linkOrCopy copies where the file system has no hard links, or forbids one to
// another user's file.
func linkOrCopy(from, to string, mode fs.FileMode) error {
	if os.Link(from, to) == nil {
		return nil
	}
	f, err := makeFile(to, mode)
	if err != nil {
		return err
	}
	return errors.Join(copyFrom(f, from), f.Sync(), f.Close())
}

func touch(path string, mode fs.FileMode) error {
	f, err := makeFile(path, mode)
	if err != nil {
		return err
	}
	return f.Close()
}
