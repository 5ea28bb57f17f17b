package build

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/raftmr/raftmr"
)

// classicModules are the names under which classic jobs import package mr.
var classicModules = []string{"6.5840", "6.824"}

func isClassicImport(path string) bool {
	module, ok := strings.CutSuffix(path, "/mr")
	return ok && slices.Contains(classicModules, module)
}

// isCarried reports whether a package is one of those for authors, whose source raftmr has in it.
func isCarried(path string) bool {
	return strings.HasPrefix(path+"/", raftmr.Module+"/mr/") || strings.HasPrefix(path+"/", raftmr.Module+"/flow/")
}

const howToRequire = "In the module, run: go mod edit -replace " + raftmr.Module + "=PATH/TO/CLONE && go mod tidy"

const classicPackage = `package mr

import "` + raftmr.Module + `/mr/classic"

type KeyValue = classic.KeyValue
`

// classicMain names its import so that it can't clash with the job's own
// names. The line directives put a wrong signature's error in the job's file.
const classicMain = `package main

import raftmr_classic "` + raftmr.Module + `/mr/classic"

func main() {
	raftmr_classic.Main(
//line %[1]s:%[2]d:%[3]d
Map,
//line %[1]s:%[4]d:%[5]d
Reduce)
}
`

// tree is files by their slash-separated paths.
type tree map[string]string

// writeModule makes a module in dir that holds the job and all that it links,
// and returns the job's folder.
func writeModule(src *source, dir string) (string, error) {
	for _, path := range src.imports {
		host, _, _ := strings.Cut(path, "/")
		if strings.Contains(host, ".") && !isClassicImport(path) && !isCarried(path) {
			if src.classic() {
				return "", fmt.Errorf("%s imports %s, but a classic job may import only its mr package and the standard library", src.name, path)
			}
			return "", fmt.Errorf("%s imports %s, so it must be in a module whose go.mod requires that package and %s. %s", src.name, path, raftmr.Module, howToRequire)
		}
	}
	files, goLine, err := carriedSource()
	if err != nil {
		return "", err
	}
	// The job's module requires raftmr's libraries, and Go fetches only those that it links.
	goMod := strings.Replace(files[raftmr.Module+"/go.mod"], "module "+raftmr.Module, "module job", 1)
	for _, module := range append([]string{raftmr.Module}, classicModules...) {
		files[module+"/go.mod"] = "module " + module + "\n" + goLine
		goMod += fmt.Sprintf("require %[1]s v0.0.0\nreplace %[1]s => ../%[1]s\n", module)
	}
	for _, module := range classicModules {
		files[module+"/mr/mr.go"] = classicPackage
	}
	files["job/go.mod"], files["job/go.sum"] = goMod, files[raftmr.Module+"/go.sum"]
	files["job/"+addedFile] = src.addedText()
	files.addJob(src)
	return filepath.Join(dir, "job"), files.write(dir)
}

// addJob copies the job's files. Line directives keep the originals' names in
// compile errors and stack traces.
func (t tree) addJob(src *source) {
	for i, file := range src.files {
		text := string(file.text)
		if main, ok := src.declared["main"]; ok && src.classic() {
			// Some authors add a main to quiet their editors. A plugin's never runs.
			text = text[:main.Offset] + "_   " + text[main.Offset+len("main"):]
		}
		t[fmt.Sprintf("job/file%04d.go", i)] = "//line " + file.path + ":1:1\n" + text
	}
	if src.classic() {
		m, r := src.declared["Map"], src.declared["Reduce"]
		t["job/main.go"] = fmt.Sprintf(classicMain, src.files[0].path, m.Line, m.Column, r.Line, r.Column)
	}
}

// carriedSource returns raftmr's packages without their tests, and the line of
// its go.mod that gives the language version.
func carriedSource() (files tree, goLine string, err error) {
	files = tree{}
	err = walkCarried(func(name string, file io.Reader) error {
		text, err := io.ReadAll(file)
		files[path.Join(raftmr.Module, name)] = string(text)
		return err
	})
	return files, regexp.MustCompile(`(?m)^go .*\n`).FindString(files[raftmr.Module+"/go.mod"]), err
}

func walkCarried(visit func(name string, file io.Reader) error) error {
	return fs.WalkDir(raftmr.Source, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(name, "_test.go") || strings.Contains(name, "/testdata/") {
			return err
		}
		file, err := raftmr.Source.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		return visit(name, file)
	})
}

func (t tree) write(dir string) error {
	for name, text := range t {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}
