package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

// tarOf makes an archive in which every file holds "ok".
func tarOf(t *testing.T, members ...tar.Header) string {
	t.Helper()
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, member := range members {
		var content []byte
		if member.Typeflag == 0 {
			content, member.Size = []byte("ok"), 2
		}
		ct.Must(t, w.WriteHeader(&member))
		_, err := w.Write(content)
		ct.Must(t, err)
	}
	ct.Must(t, w.Close())
	return archive.String()
}

func zipOf(t *testing.T, name string) string {
	t.Helper()
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	member, err := w.Create(name)
	ct.Must(t, err)
	_, err = member.Write([]byte("ok"))
	ct.Must(t, err)
	ct.Must(t, w.Close())
	return archive.String()
}

func symlink(name, target string) tar.Header {
	return tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
}

func TestUnpack(t *testing.T) {
	plain := tarOf(t, tar.Header{Typeflag: tar.TypeDir, Name: "./"}, symlink("./bin/f", "../hard"), symlink("dangling", "absent"),
		tar.Header{Name: "./lib/real"}, tar.Header{Typeflag: tar.TypeLink, Name: "hard", Linkname: "./lib/real"})
	var gzipped bytes.Buffer
	w := gzip.NewWriter(&gzipped)
	_, err := w.Write([]byte(plain))
	ct.Must(t, err)
	ct.Must(t, w.Close())

	archives := map[string]string{"a.tar": plain, "a.tgz": gzipped.String(), "a.tar.gz": gzipped.String(), "a.ZIP": zipOf(t, "bin/f"), "a.jar": zipOf(t, "bin/f")}
	t.Chdir(ct.WriteFiles(t, archives))
	for name := range archives {
		ct.Must(t, Unpack(t.Context(), name, name+".d"))
		text, err := os.ReadFile(filepath.Join(name+".d", "bin/f"))
		ct.Must(t, err)
		if string(text) != "ok" {
			t.Errorf("%s holds %q", name, text)
		}
	}
}

func TestUnpackStaysInItsFolder(t *testing.T) {
	outside := t.TempDir()
	for name, archive := range map[string]string{
		"parent.zip":   zipOf(t, "../escaped"),
		"parent.tar":   tarOf(t, tar.Header{Name: "a/../../escaped"}),
		"absolute.tar": tarOf(t, tar.Header{Name: outside + "/escaped"}),
		"through.tar":  tarOf(t, symlink("up", ".."), tar.Header{Name: "up/escaped"}),
		"link.tar":     tarOf(t, symlink("out", outside)),
		"chain.tar":    tarOf(t, symlink("up", "here/.."), symlink("here", ".")),
		"hard.tar":     tarOf(t, tar.Header{Typeflag: tar.TypeLink, Name: "copy", Linkname: "../hard.tar"}),
		"device.tar":   tarOf(t, tar.Header{Typeflag: tar.TypeFifo, Name: "pipe"}),
		"cut.tar":      tarOf(t, tar.Header{Name: "f"})[:513],
		"other.rar":    "",
	} {
		t.Chdir(ct.WriteFiles(t, map[string]string{name: archive}))
		if err := Unpack(t.Context(), name, "d"); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: error %v", name, err)
		}
		for _, path := range []string{"escaped", outside + "/escaped"} {
			if _, err := os.Lstat(path); err == nil {
				t.Errorf("%s wrote %s", name, path)
			}
		}
	}
}
