package staging

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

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
	drafts := fmt.Sprintf("draft-%d-", roundOf(winners))
	err := l.decide(drafts, func(draft string, modes access) error {
		return l.assemble(ctx, filepath.Join(draft, assembledName), winners, modes)
	})
	if errors.As(err, new(*LostOutputError)) {
		// Another commit of these winners may have linked the files before they went.
		if decided, dropErr := l.dropDrafts(drafts); decided || dropErr != nil {
			err = dropErr
		}
	}
	if err != nil {
		return err
	}
	// After a power loss, an output without its decision would look like another job's.
	if err := syncAll([]string{l.Staging, l.path(decisionName)}); err != nil {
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
	err = l.decide("draft-", func(draft string, modes access) error {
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
// Until it is full, the folder is a draft whose name starts with prefix.
func (l *local) decide(prefix string, fill func(draft string, modes access) error) error {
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
	draft := l.path(prefix + id.Random(8))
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

// dropDrafts keeps the drafts whose names start with prefix from becoming the
// decision, and reports whether there already is one.
func (l *local) dropDrafts(prefix string) (decided bool, err error) {
	entries, err := os.ReadDir(l.Staging)
	if err != nil {
		return false, err
	}
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, prefix) {
			if err := os.Rename(l.path(name), l.path("dropped-"+name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return false, err
			}
		}
	}
	if _, err = os.Stat(l.path(decisionName)); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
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
