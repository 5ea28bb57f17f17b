//go:build !linux

package pipe

import "os"

func enlarge(*os.File) {}
