package staging

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"github.com/raftmr/raftmr/internal/blob"
)

// explain rewrites the common errors of writing in staging. They name a hidden
// path, and the user knows only the output's. Any other error is returned as it is.
func (a Area) explain(err error) error {
	errno, ok := errors.AsType[syscall.Errno](err)
	if !ok || blob.IsS3(a.Staging) {
		return err
	}
	if errno == syscall.ENOSPC || errno == syscall.EDQUOT || errno == syscall.EROFS {
		return fmt.Errorf("can't write the output %s: %w", a.Output, errno)
	}
	if errno == syscall.ENOENT {
		if _, statErr := os.Lstat(a.Staging); errors.Is(statErr, fs.ErrNotExist) {
			return fmt.Errorf("can't write the output %s: the job's staging folder beside it was deleted, moved or unmounted while the job ran (%w)", a.Output, errno)
		}
	}
	return err
}
