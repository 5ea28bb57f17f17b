package input

import (
	"math/bits"

	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/format"
	"github.com/raftmr/raftmr/internal/manifest"
	"github.com/raftmr/raftmr/internal/taskproto"
)

// The default size of a split and the default number of reducers come from the
// input alone, so that the output doesn't depend on the cluster. They are chosen
// for a large machine: 100 MB keeps 16 slots busy, and 1 GB keeps 64 busy. Both are
// powers of two, so they stay the same while the input grows a little.
const (
	// smallTaskBytes is the least data that is worth the fixed cost of a task.
	smallTaskBytes = 4 << 20
	// largeMapBytes bounds the work that is lost when a map task fails.
	largeMapBytes = 128 << 20
	// stableSplitBytes is for a job with --cache, whose splits can't depend on the input's size.
	stableSplitBytes = 32 << 20
	// An input has at least wantedSplits, if its size allows. Splits grow past
	// largeMapBytes only to keep their number below manySplits.
	wantedSplits = 64
	manySplits   = 100_000
	// A fast map gets through 8 MiB in about the millisecond that a task and its
	// part cost, so more splits than this would only slow it down.
	wantedFastSplits = 4

	// compressionRatio is a guess at how much a compressed file holds.
	compressionRatio = 4
	// Opening a file takes about as long as mapping this many bytes.
	localOpenBytes = 1 << 10
	s3OpenBytes    = 256 << 10
	// programStartBytes is the same for starting a program.
	programStartBytes = 128 << 10
)

// reducerSteps say that there is a reducer for each so many bytes, up to so many
// reducers. The largest result counts. Every reducer costs a file of output, so
// they get more data as they get more numerous. The last step's size lets a
// reducer sort its share within the default memory.
var reducerSteps = []struct{ bytes, reducers int64 }{{smallTaskBytes, 16}, {16 << 20, 64}, {64 << 20, 2048}}

// defaultSplitBytes returns the size of a split, if each file counts as startBytes larger.
// FastMap is as in taskproto.Planned.
func defaultSplitBytes(files []manifest.File, startBytes int64, fastMap bool) int64 {
	var work int64
	for _, file := range files {
		work += dataBytes(file) + openBytes(file) + startBytes
		// However fast the map is, downloading and decompressing need many slots.
		fastMap = fastMap && dataBytes(file) == file.Size && !blob.IsS3(file.Location)
	}
	splits := int64(wantedSplits)
	if fastMap {
		splits = wantedFastSplits
	}
	size := min(max(floorPowerOfTwo(work/splits), smallTaskBytes), largeMapBytes)
	return max(size, ceilPowerOfTwo(ceilDiv(work, manySplits)))
}

// Planning returns what every planning task is told about the input and the reducers.
func (p *Plan) Planning(job *manifest.Manifest) taskproto.Planning {
	var data int64
	byInput := map[string]int64{}
	for _, name := range p.input.InputNames() {
		byInput[name] = 0
	}
	for _, file := range p.input.Files {
		size := dataBytes(file)
		if data += size; p.formatOf(file) == format.Parquet {
			size *= compressionRatio
		}
		byInput[p.input.NameOf(file)] += size
	}
	if job.Options.SampleRecords > 0 {
		data = 0 // The job reads hardly any of it.
	}
	planning := taskproto.Planning{InputBytes: p.Bytes(), DataBytes: byInput, Reducers: job.Reducers, DefaultReducers: defaultReducers(data)}
	switch job.Reducers {
	case manifest.ReducersDefault:
		planning.Reducers = taskproto.ReducersUnset
	case manifest.ReducersAuto:
		planning.Reducers = planning.DefaultReducers
	}
	return planning
}

// defaultReducers returns a number that suits so many bytes of data.
func defaultReducers(data int64) int {
	var n int64
	for _, step := range reducerSteps {
		n = max(n, min(ceilPowerOfTwo(ceilDiv(data, step.bytes)), step.reducers))
	}
	return int(n)
}

// dataBytes guesses the size of a file's text.
func dataBytes(file manifest.File) int64 {
	if containerByName(file.Name) != nil || looksLikeParquet(file) {
		return file.Size * compressionRatio
	}
	return file.Size
}

// openBytes is the cost of opening a file, in bytes that could be mapped instead.
func openBytes(file manifest.File) int64 {
	if blob.IsS3(file.Location) {
		return s3OpenBytes
	}
	return localOpenBytes
}

func ceilDiv(a, b int64) int64 { return a/b + min(a%b, 1) }

// floorPowerOfTwo and ceilPowerOfTwo return at least 1.
func floorPowerOfTwo(n int64) int64 { return 1 << (bits.Len64(uint64(max(n, 1))) - 1) }
func ceilPowerOfTwo(n int64) int64  { return 1 << bits.Len64(uint64(max(n, 1)-1)) }
