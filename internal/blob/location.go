package blob

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
)

const s3Scheme = "s3://"

var schemePattern = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+.-]*)://`)

// IsS3 reports whether a location is an S3 address.
func IsS3(location string) bool { return strings.HasPrefix(location, s3Scheme) }

// Resolve turns a path or address, as typed in the folder dir, into a location
// with no final slash.
func Resolve(dir, typed string) (string, error) {
	if typed == "" {
		return "", errors.New("the path is empty")
	}
	match := schemePattern.FindStringSubmatch(typed)
	if match == nil {
		return resolvePath(dir, typed)
	}
	rest := typed[len(match[0]):]
	switch strings.ToLower(match[1]) {
	case "s3", "s3a", "s3n":
		if rest == "" || rest[0] == '/' {
			return "", fmt.Errorf("%s names no bucket; write s3://BUCKET/PATH", typed)
		}
		return s3Scheme + strings.TrimSuffix(rest, "/"), nil
	case "file":
		if !filepath.IsAbs(rest) {
			return "", fmt.Errorf("%s names a host; write file:///PATH", typed)
		}
		return resolvePath(dir, rest)
	}
	return "", fmt.Errorf("%s: %s addresses are not supported; use a path or s3://", typed, match[0])
}

func resolvePath(dir, path string) (string, error) {
	if !filepath.IsAbs(path) {
		absolute, err := filepath.Abs(dir)
		if err != nil {
			return "", err
		}
		path = absolute + "/" + path
	}
	// After a symbolic link, ".." leads to the parent of the link's target,
	// which cleaning the text alone would get wrong.
	if i := strings.LastIndex(path+"/", "/../"); i >= 0 {
		end := i + len("/..")
		if head, err := filepath.EvalSymlinks(path[:end]); err == nil {
			path = head + path[end:]
		}
	}
	return filepath.Clean(path), nil
}

// Join appends a relative path to a folder. Unlike [filepath.Join] it cleans
// nothing, since "a//b" and "a/b" are different keys on S3.
func Join(folder, path string) string {
	if folder == "" || strings.HasSuffix(folder, "/") {
		return folder + path
	}
	return folder + "/" + path
}

// Split cuts a location into its folder and its last name. The name is empty
// for the root folder and for a bucket.
func Split(location string) (folder, name string) {
	i := strings.LastIndexByte(location, '/')
	switch {
	case IsS3(location) && i < len(s3Scheme):
		return location, ""
	case i <= 0:
		return location[:i+1], location[i+1:]
	}
	return location[:i], location[i+1:]
}
