package staging

import (
	"os"
	"syscall"
	"testing"
)

func TestADeletedStagingFolderIsReportedWithTheOutput(t *testing.T) {
	p := localPlace(t)
	created, job := p.stage(p.request())
	check(t, os.RemoveAll(p.root))
	for _, files := range []tree{nil, {"part-0": "a"}} {
		wantError(t, attempt(t.Context(), job, 1, files), nil, created.Output, "was deleted")
	}
	_, err := job.WritePlan(t.Context(), 2, nil)
	wantError(t, err, nil, created.Output, "was deleted")
	_, err = created.Open(t.Context(), created.ManifestSHA256)
	wantError(t, err, ErrNotVisible, created.Output, "was deleted")
}

// smallPlace is a file system of its own, which holds 1 MiB.
func smallPlace(t *testing.T) place {
	p := localPlace(t)
	err := syscall.Mount("tmpfs", p.root, "tmpfs", 0, "size=1m")
	if err != nil && os.Getenv("RAFTMR_TEST_ALL") != "1" {
		t.Skipf("needs to mount a file system: %v", err)
	}
	check(t, err)
	t.Cleanup(func() { check(t, syscall.Unmount(p.root, syscall.MNT_DETACH)) })
	return p
}

func TestAFullDiskIsReportedWithTheOutput(t *testing.T) {
	p := smallPlace(t)
	request := p.request()
	request.Manifest.Compress = "gzip"
	created, job := p.stage(request)
	wantError(t, os.WriteFile(p.root+"/ballast", make([]byte, 2<<20), 0o600), syscall.ENOSPC)
	wantError(t, attempt(t.Context(), job, 1, tree{"part-0": "a"}), syscall.ENOSPC, created.Output)
	_, err := Create(t.Context(), p.request())
	wantError(t, err, syscall.ENOSPC, created.Output)
}

func TestAReadOnlyDiskIsReportedWithTheOutput(t *testing.T) {
	p := smallPlace(t)
	created, job := p.finished("")
	created.Release() // A file that is open for writing would prevent the remount.
	check(t, syscall.Mount("", p.root, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
	wantError(t, attempt(t.Context(), job, 5, tree{"part-0": "a"}), syscall.EROFS, created.Output)
	wantError(t, created.Commit(t.Context(), winners), syscall.EROFS, created.Output)
	_, err := created.Open(t.Context(), created.ManifestSHA256)
	wantError(t, err, ErrNotVisible, created.Output, "read-only")
}
