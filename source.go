// Package raftmr carries the source that a job links, so that an installed
// raftmr can build a job that belongs to no module.
//
// To write a job, import package [github.com/raftmr/raftmr/flow] for a pipeline,
// or [github.com/raftmr/raftmr/mr] for one map and one reduce.
package raftmr

import "embed"

// Module is this module's path.
const Module = "github.com/raftmr/raftmr"

// Source holds go.mod, go.sum and the source of every package that a job may link.
//
//go:embed flow internal/pipeline
//go:embed go.mod go.sum mr internal/engine internal/clip internal/fingerprint internal/format/*.go internal/format/csv internal/format/digits internal/format/jsonl internal/format/parquet/*.go internal/format/raw internal/format/records internal/format/text internal/id internal/pipe internal/plan internal/rows/*.go internal/rows/jsonvalue internal/rows/parquetrows internal/rows/rowtype internal/shuffle/*.go internal/taskproto internal/tempfile
var Source embed.FS
