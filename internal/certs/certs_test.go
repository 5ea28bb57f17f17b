package certs_test

import (
	"crypto/tls"
	"errors"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/raftmr/raftmr/internal/certs"
)

func create(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	if err := certs.Create(dir); err != nil {
		t.Fatal(err)
	}
	return dir
}

func load(t *testing.T, dir string, role certs.Role) *certs.Identity {
	t.Helper()
	identity, err := certs.Load(dir, role)
	if err != nil {
		t.Fatal(err)
	}
	return identity
}

// serve returns a function that calls a server which admits only clients.
func serve(t *testing.T, identity *certs.Identity) func(*tls.Config) (int, error) {
	server := httptest.NewUnstartedServer(certs.Require(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), certs.Client))
	server.TLS, server.Config.ErrorLog = identity.ServerConfig(), log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return func(config *tls.Config) (int, error) {
		response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}).Get(server.URL)
		if err != nil {
			return 0, err
		}
		return response.StatusCode, response.Body.Close()
	}
}

func TestOnlyTheRightRoleOfTheRightClusterGetsIn(t *testing.T) {
	ours, theirs := create(t), create(t)
	call := serve(t, load(t, ours, certs.Coordinator))
	for role, want := range map[certs.Role]int{certs.Client: http.StatusOK, certs.Worker: http.StatusForbidden, certs.Coordinator: http.StatusForbidden} {
		if status, err := call(load(t, ours, role).ClientConfig(certs.Coordinator)); status != want {
			t.Errorf("a %s got %d (%v), want %d", role, status, err, want)
		}
	}
	foreign := load(t, theirs, certs.Client).ClientConfig(certs.Coordinator)
	for name, config := range map[string]*tls.Config{
		"no certificate":        {InsecureSkipVerify: true},
		"a foreign certificate": {InsecureSkipVerify: true, Certificates: foreign.Certificates},
	} {
		if _, err := call(config); err == nil {
			t.Errorf("a caller with %s got in", name)
		}
	}
	for name, config := range map[string]*tls.Config{"cluster": foreign, "role": load(t, ours, certs.Client).ClientConfig(certs.Worker)} {
		if _, err := call(config); !errors.Is(err, certs.ErrUntrusted) {
			t.Errorf("a server of the wrong %s gave %v", name, err)
		}
	}
}

func TestRenewedCertificatesWorkWithOldOnes(t *testing.T) {
	dir := create(t)
	old := load(t, dir, certs.Client).ClientConfig(certs.Coordinator)
	call := serve(t, load(t, dir, certs.Coordinator))
	if err := certs.Renew(dir); err != nil {
		t.Fatal(err)
	}
	renewed := load(t, dir, certs.Client).ClientConfig(certs.Coordinator)
	if renewed.Certificates[0].Leaf.Equal(old.Certificates[0].Leaf) {
		t.Error("the certificate did not change")
	}
	if status, err := call(renewed); status != http.StatusOK {
		t.Errorf("got %d, %v", status, err)
	}
}

func TestKeysArePrivateAndNeverReplaced(t *testing.T) {
	dir := create(t)
	for _, name := range []string{"ca", "coordinator", "worker", "client"} {
		if info, err := os.Stat(filepath.Join(dir, name+".key")); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s.key: %v, %v", name, info, err)
		}
	}
	if err := certs.Create(dir); !errors.Is(err, fs.ErrExist) {
		t.Errorf("creating again gave %v", err)
	}
}

func TestMixedFoldersAreNamed(t *testing.T) {
	ours, theirs := create(t), create(t)
	if err := os.Rename(filepath.Join(theirs, "ca.crt"), filepath.Join(ours, "ca.crt")); err != nil {
		t.Fatal(err)
	}
	if _, err := certs.Load(ours, certs.Worker); err == nil || !strings.Contains(err.Error(), "not in ca.crt") {
		t.Errorf("got %v", err)
	}
}
