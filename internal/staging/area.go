// Package staging makes and removes a job's staging folder: a hidden folder
// beside the output, on a file system or on S3, which the client and the
// workers share.
//
//	out                               the output, once published
//	.raftmr-CLUSTER-JOB/              the wrapper, which other users can't list
//	    SECRET/                       the staging folder
//	        lease                     held while the client needs the folder
//	        manifest, code, plan-N    written by package bundle
//	        attempt-N, decision       written by package commit
//	    SECRET.checkpoints/           written by package checkpoint; it may outlive the job
//
// Only [Folder.Create] makes the folder, so an attempt that outlives its job
// can't bring the folder back.
//
// In this package and those built on it, an error that matches none of the
// exported ones comes from the storage itself, and is worth a retry.
package staging

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/manifest"
)

var (
	// ErrDamaged means that the staging folder doesn't hold what the job needs,
	// and that a retry would not help.
	ErrDamaged = errors.New("the job's staged files can't be used")
	// ErrNotVisible means that this worker can't reach or use the staging folder.
	ErrNotVisible = errors.New("this worker can't see the job's staging folder")
)

const (
	// ManifestName is the file that the client writes last. A worker that can
	// read it shares the client's storage.
	ManifestName = "manifest"
	// LeaseName is the file that shows whether the client is still alive.
	LeaseName = "lease"
	// WrapperPrefix starts the name of every wrapper.
	WrapperPrefix = ".raftmr-"
	// CheckpointsSuffix turns the name of a staging folder into that of the job's checkpoints.
	CheckpointsSuffix = ".checkpoints"
	// Embedded takes the place of the cluster's id for a run without a cluster.
	// The folder of such a run is private to its user, and need not survive a crash.
	Embedded id.Cluster = "embedded"
)

var (
	wrapperPattern = regexp.MustCompile(`^\.raftmr-(.+)-([0-9a-f]{16})$`)
	// A staging folder's name is random. It ends with the number of the output's
	// parent folders that Create made, so that they can be removed if the job fails.
	secretPattern = regexp.MustCompile(`^[0-9a-f]{32}-([0-9]+)$`)
)

// ParseWrapper returns the cluster and the job in a wrapper's name. It returns
// false for any other name.
func ParseWrapper(name string) (id.Cluster, id.Job, bool) {
	match := wrapperPattern.FindStringSubmatch(name)
	if match == nil {
		return "", "", false
	}
	return id.Cluster(match[1]), id.Job(match[2]), true
}

// Area says where one job is staged and published, as its wire.JobSpec does.
type Area struct {
	// Staging ends in a secret name, which keeps other users of the machine out.
	Staging string
	Output  string
	// Identity, if set, is recorded with the output when it is published. It stands
	// for the job's code, settings and input.
	Identity string
}

// NewArea chooses the staging folder for a job, and creates nothing. The
// cluster is empty for a run without one.
func NewArea(cluster id.Cluster, job id.Job, output string) (Area, error) {
	parent, name := blob.Split(output)
	if name == "" {
		return Area{}, fmt.Errorf("the output can't be %s itself; name a new folder in it", output)
	}
	path := fmt.Sprintf("%s%s-%s/%s-%d", WrapperPrefix, cmp.Or(cluster, Embedded), job, id.Random(16), len(missingFolders(parent)))
	return Area{Staging: blob.Join(parent, path), Output: output}, nil
}

// Wrapper returns the hidden folder that holds the staging folder. Messages
// name the wrapper, so that they don't give the secret name away.
func (a Area) Wrapper() string {
	wrapper, _ := blob.Split(a.Staging)
	return wrapper
}

// Checkpoints returns the folder of the job's checkpoints, which is as private as the staging folder.
func (a Area) Checkpoints() string { return a.Staging + CheckpointsSuffix }

// Path returns the location of a file in the staging folder.
func (a Area) Path(name string) string { return blob.Join(a.Staging, name) }

// Settings are the choices that apply to everyone who writes for a job.
type Settings struct {
	Encryption manifest.Encryption
	// Overwrite lets the output replace that of an earlier job.
	Overwrite bool
}

// Folder is a staging folder: a [*Local] or a [*Bucket].
type Folder interface {
	// Create makes the empty folder, and holds its lease until release is
	// called. If it fails, it leaves nothing behind.
	Create(ctx context.Context, settings Settings) (release func(), err error)
	// Open prepares an existing folder for a worker's attempts.
	Open(ctx context.Context) error
	// Put writes a new file in the folder.
	Put(ctx context.Context, name string, write func(io.Writer) error) error
	// Sync makes the folder, and the named files in it, survive a power loss.
	Sync(names ...string) error
	// RemoveCheckpoints deletes the job's checkpoints, and the folders that this leaves
	// empty. KeepParents is as in [Local.Remove].
	RemoveCheckpoints(ctx context.Context, keepParents bool) error
}

// Folder returns the area's staging folder. It does no I/O.
func (a Area) Folder() (Folder, error) {
	// The folder is deleted in the end, so its name must be one that NewArea chose.
	parent, wrapper := blob.Split(a.Wrapper())
	cluster, _, ok := ParseWrapper(wrapper)
	_, secret := blob.Split(a.Staging)
	if outputParent, _ := blob.Split(a.Output); !ok || parent != outputParent || !secretPattern.MatchString(secret) {
		return nil, fmt.Errorf("%w: %s is not a staging folder beside %s", ErrDamaged, a.Wrapper(), a.Output)
	}
	if blob.IsS3(a.Staging) {
		return &Bucket{Area: a, Owner: wrapper}, nil
	}
	return &Local{Area: a, Embedded: cluster == Embedded}, nil
}
