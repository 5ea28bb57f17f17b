// Package manifest defines the file in staging that describes a job to its
// workers. It is also the marker that proves a worker sees the client's
// storage. The Raft log holds only its SHA-256, so parameters and environment
// never reach a coordinator.
package manifest

import (
	"time"

	"github.com/raftmr/raftmr/internal/taskproto"
	"github.com/raftmr/raftmr/internal/timezone"
)

// Special values of Manifest.Reducers.
const (
	// ReducersDefault leaves the number to the job's traits.
	ReducersDefault = -1
	// ReducersAuto sizes it by the input.
	ReducersAuto = -2
)

// Encryption is the server-side encryption that a job asks S3 for. The zero
// value leaves it to the bucket's default.
type Encryption struct {
	// Method is "AES256", "aws:kms" or "aws:kms:dsse".
	Method string
	// KMSKey names a key other than the account's default one.
	KMSKey string
}

// Format rises when a manifest gains a setting that an older worker would
// silently ignore, such as encryption. Such a worker then gets none of the job.
const Format = 2

// Manifest is a job as its workers see it.
type Manifest struct {
	// Builtin names a job in the worker's own executable, or is empty when
	// staging holds the code.
	Builtin string
	// FilesSHA256 is that of the tar of shipped files; empty if there are none.
	FilesSHA256 []byte
	// Env holds KEY=VALUE pairs for the task process.
	Env   []string
	Zone  timezone.Zone
	Input Input
	// Reducers is a count, ReducersDefault or ReducersAuto.
	Reducers int
	// Compress is the output's codec: "", "gzip", "zstd" or "deflate".
	Compress string
	// Overwrite lets the output replace that of an earlier job.
	Overwrite bool
	// Encryption applies to an output on S3, and to the job's staging there.
	Encryption Encryption
	// TaskTimeout ends an attempt that makes no progress; 0 means never.
	TaskTimeout time.Duration
	Options     taskproto.Options
	// Submitted is by the client's clock. It orders the runs that wrote one output.
	Submitted time.Time
	Reuse     Reuse
}
