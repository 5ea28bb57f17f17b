package staging

import (
	"archive/tar"
	"bytes"
	"maps"
	"os"
	"slices"
	"testing"
)

func TestWorkerGetsWhatTheClientStaged(t *testing.T) {
	source := localPlace(t)
	for path, content := range (tree{"job": "code", "lib/util.py": "util", "lib/sub/.hidden": "h", "run.sh": "run", "far": "far"}) {
		source.put(path, content)
	}
	check(t, os.Chmod(source.root+"/run.sh", 0o755))
	for link, target := range map[string]string{"lib/linked": "../far", "lib/loop": ".", "lib/broken": "nowhere"} {
		check(t, os.Symlink(target, source.root+"/"+link))
	}
	eachStore(t, func(t *testing.T, fresh func(*testing.T) place) {
		p, ctx := fresh(t), t.Context()
		request := p.request()
		request.Manifest.Env = []string{"TOKEN=x"}
		request.Code = source.root + "/job"
		request.Files = []Shipped{{Path: source.root + "/lib/"}, {Path: source.root + "/run.sh", Name: "bin/go"}, {Path: source.root + "/lib"}}
		created, job := p.stage(request)
		if !slices.Equal(job.Manifest.Env, request.Manifest.Env) {
			t.Errorf("manifest: %+v", job.Manifest)
		}

		worker := localPlace(t)
		wantError(t, job.FetchCode(ctx, created.ManifestSHA256, worker.root+"/wrong"), ErrDamaged)
		check(t, job.FetchCode(ctx, created.CodeSHA256, worker.root+"/code"))
		check(t, job.UnpackFiles(ctx, worker.root))
		worker.holdsOnly(tree{"code": "code", "lib/util.py": "util", "lib/sub/.hidden": "h", "lib/linked": "far", "bin/go": "run"})
		if stat, err := os.Stat(worker.root + "/bin/go"); err != nil || stat.Mode()&0o100 == 0 {
			t.Errorf("a shipped program is not executable: %v", err)
		}

		sum, err := job.WritePlan(ctx, 1, []byte("first"))
		check(t, err)
		_, err = job.WritePlan(ctx, 2, []byte("second"))
		check(t, err)
		if plan, err := job.ReadPlan(ctx, 1, sum); string(plan) != "first" {
			t.Errorf("plan: %q, %v", plan, err)
		}
		_, err = job.ReadPlan(ctx, 2, sum)
		wantError(t, err, ErrDamaged)
		_, err = created.Open(ctx, sum)
		wantError(t, err, ErrDamaged)
	})
}

func TestRefusedJobLeavesNothing(t *testing.T) {
	source := localPlace(t)
	source.put("a/x", "")
	source.put("b/x", "")
	eachStore(t, func(t *testing.T, fresh func(*testing.T) place) {
		p := fresh(t)
		before := tree{"folder/part-0": "old", "file": "old"}
		for path, content := range before {
			p.put(path, content)
		}
		for _, c := range []struct {
			adjust func(*Request)
			kind   error
			word   string
		}{
			{func(r *Request) { r.Output = p.root + "/folder" }, ErrOutputExists, "folder"},
			{func(r *Request) { r.Output = p.root + "/file" }, ErrOutputExists, "file"},
			{func(r *Request) { r.Code = source.root + "/missing" }, os.ErrNotExist, "missing"},
			{func(r *Request) { r.Files = []Shipped{{Path: source.root + "/missing"}} }, os.ErrNotExist, "missing"},
			{func(r *Request) { r.Files = []Shipped{{Path: source.root + "/a/x"}, {Path: source.root + "/b/x"}} }, nil, "both be named x"},
			{func(r *Request) { r.Files = []Shipped{{Path: source.root, Name: "../up"}} }, nil, "outside"},
			{func(r *Request) { r.Manifest.Compress = "rar" }, nil, "rar"},
		} {
			request := p.request()
			request.Output = p.root + "/new/parents/out"
			c.adjust(&request)
			_, err := Create(t.Context(), request)
			wantError(t, err, c.kind, c.word)
			p.holdsOnly(before)
		}
	})
}

func TestNewParentsStayOnlyIfTheJobSucceeds(t *testing.T) {
	for _, published := range []bool{false, true} {
		p := localPlace(t)
		request := p.request()
		request.Cluster, request.Output = "", p.root+"/a/b/out"
		created, _ := p.stage(request)
		if published {
			check(t, created.Commit(t.Context(), nil))
		}
		check(t, created.Cleanup(t.Context(), published))
		p.holdsOnly(map[bool]tree{true: {"a/b/out/_SUCCESS": ""}}[published])
	}
}

func TestCleanupTouchesOnlyStaging(t *testing.T) {
	p := localPlace(t)
	p.put("data/precious/file", "x")
	area := Area{Staging: p.root + "/data/precious", Output: p.root + "/out"}
	wantError(t, area.Cleanup(t.Context(), false), ErrDamaged)
	p.holdsOnly(tree{"data/precious/file": "x"})
}

func TestArchiveCannotUnpackOutsideItsFolder(t *testing.T) {
	p := localPlace(t)
	p.put("task/kept", "")
	check(t, os.Symlink("..", p.root+"/task/up"))
	for _, header := range []tar.Header{
		{Name: "../x"}, {Name: p.root + "/x"}, {Name: "up/x"}, {Name: "x", Typeflag: tar.TypeSymlink, Linkname: "../x"},
	} {
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		check(t, w.WriteHeader(&header))
		check(t, w.Close())
		wantError(t, unpack(&archive, p.root+"/task"), nil)
		if files := p.files(""); !maps.Equal(files, tree{"task/kept": ""}) {
			t.Errorf("%s made %q", header.Name, files)
		}
	}
}
