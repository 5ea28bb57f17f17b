// Package access finds what a process needs to reach a cluster: its
// certificate, and the coordinators' addresses that earlier runs have learned.
package access

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/internal/certs"
)

// patience is how long a call waits for a leader. Waiting for a job has no limit.
const patience = 10 * time.Second

// AddressError means that a coordinator's address is not of the form HOST:PORT.
type AddressError struct{ error }

// Connect returns a client of the cluster at the addresses. Close it.
func Connect(addresses []string, certsDir string, role certs.Role) (*client.Client, error) {
	identity, err := Identity(addresses, certsDir, role)
	if err != nil {
		return nil, err
	}
	return client.New(client.Config{Addresses: addresses, Identity: identity, MemoryFile: memoryFile(addresses), Patience: patience})
}

// memoryFile is where the coordinators learned from these addresses are kept.
func memoryFile(addresses []string) string {
	dir := os.Getenv("RAFTMR_CACHE")
	if dir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return ""
		}
		dir = filepath.Join(cache, "raftmr")
	}
	sum := sha256.Sum256([]byte(strings.Join(addresses, ",")))
	return filepath.Join(dir, "clusters", fmt.Sprintf("%x.json", sum[:8]))
}

// Identity loads a role's certificate from certsDir. If that is empty it uses the
// default folder, which is made on first use if all the coordinators' addresses
// are on this machine.
func Identity(addresses []string, certsDir string, role certs.Role) (*certs.Identity, error) {
	local := true
	for _, address := range addresses {
		host, _, err := net.SplitHostPort(address)
		if err != nil {
			return nil, AddressError{fmt.Errorf("%w; a coordinator's address is HOST:PORT", err)}
		}
		local = local && (host == "localhost" || net.ParseIP(host).IsLoopback())
	}
	if certsDir != "" {
		return certs.Load(certsDir, role)
	}
	config, err := os.UserConfigDir()
	if err != nil {
		return nil, fmt.Errorf("%w; give --certs", err)
	}
	dir := filepath.Join(config, "raftmr", "certs")
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		if !local {
			return nil, errors.New("a cluster on several machines needs certificates: run `raftmr certs DIR` once, copy them to each machine, and give --certs DIR")
		}
		// Another process may be making it at this moment; either's will do.
		if err := certs.Create(dir); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	return certs.Load(dir, role)
}
