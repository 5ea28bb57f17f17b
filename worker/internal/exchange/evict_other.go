//go:build !linux

package exchange

import (
	"errors"
	"os"
)

func machineBytes() int64        { return 0 }
func writeOut(*os.File) error    { return errors.ErrUnsupported }
func dropPages(*os.File)         {}
func bypassCache(*os.File) error { return errors.ErrUnsupported }
