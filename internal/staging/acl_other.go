//go:build !linux

package staging

import (
	"errors"
	"io/fs"
)

func setACL(string, fs.FileMode, int) error { return errors.ErrUnsupported }
