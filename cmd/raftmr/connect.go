package main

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

// patience is how long a command waits for a leader. Waiting for a job has no limit.
const patience = 10 * time.Second

var errNoCluster = usageError{errors.New("this needs a cluster: give --cluster HOST:PORT or set RAFTMR_CLUSTER")}

// connect returns a client of the cluster that --cluster names. Close it.
func (a *app) connect() (*client.Client, error) { return a.connectAs(certs.Client) }

func (a *app) connectAs(role certs.Role) (*client.Client, error) {
	if len(a.cluster) == 0 {
		return nil, errNoCluster
	}
	identity, err := a.identity(role, a.cluster)
	if err != nil {
		return nil, err
	}
	return client.New(client.Config{Addresses: a.cluster, Identity: identity, MemoryFile: a.memoryFile(), Patience: patience})
}

// memoryFile is where the coordinators learned from these addresses are kept.
func (a *app) memoryFile() string {
	dir := os.Getenv("RAFTMR_CACHE")
	if dir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return ""
		}
		dir = filepath.Join(cache, "raftmr")
	}
	sum := sha256.Sum256([]byte(strings.Join(a.cluster, ",")))
	return filepath.Join(dir, "clusters", fmt.Sprintf("%x.json", sum[:8]))
}

// identity loads a role's certificate. The default folder is made on first use
// if all the coordinators' addresses are on this machine.
func (a *app) identity(role certs.Role, addresses []string) (*certs.Identity, error) {
	local := true
	for _, address := range addresses {
		host, _, err := net.SplitHostPort(address)
		if err != nil {
			return nil, usageError{fmt.Errorf("%w; a coordinator's address is HOST:PORT", err)}
		}
		local = local && (host == "localhost" || net.ParseIP(host).IsLoopback())
	}
	if a.certsDir != "" {
		return certs.Load(a.certsDir, role)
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
