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

// Interceptor needs Linux.
type Interceptor struct{}

// Intercept needs Linux.
func Intercept(Scope, Handler) (*Interceptor, error) { return nil, errors.ErrUnsupported }

// Do needs Linux.
func (*Interceptor) Do(func() error) error { return errors.ErrUnsupported }

// Close does nothing here.
func (*Interceptor) Close() {}
