//go:build !linux

package host

import (
	"errors"
	"net"
	"os"
	"os/exec"
)

// FarEnd needs Linux.
func FarEnd(net.Conn) (Inode, error) { return 0, errors.ErrUnsupported }

// ForbidWrites needs Linux.
func ForbidWrites(int, bool) error { return errors.ErrUnsupported }

// SmallDisk needs Linux.
func SmallDisk(int) (*os.File, error) { return nil, errors.ErrUnsupported }

// Tether does nothing here.
func Tether(*exec.Cmd) {}
