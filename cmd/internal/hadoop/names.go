package hadoop

// Properties that are read here and also have an old name.
const (
	propName              = "mapreduce.job.name"
	propMaps              = "mapreduce.job.maps"
	propReduces           = "mapreduce.job.reduces"
	propTimeout           = "mapreduce.task.timeout"
	propMapAttempts       = "mapreduce.map.maxattempts"
	propReduceAttempts    = "mapreduce.reduce.maxattempts"
	propMapSpeculative    = "mapreduce.map.speculative"
	propReduceSpeculative = "mapreduce.reduce.speculative"
	propMinSplit          = "mapreduce.input.fileinputformat.split.minsize"
	propLinesPerMap       = "mapreduce.input.lineinputformat.linespermap"
	propInputSeparator    = "mapreduce.input.keyvaluelinerecordreader.key.value.separator"
	propInputDir          = "mapreduce.input.fileinputformat.inputdir"
	propOutputDir         = "mapreduce.output.fileoutputformat.outputdir"
	propCompress          = "mapreduce.output.fileoutputformat.compress"
	propCodec             = "mapreduce.output.fileoutputformat.compress.codec"
	propOutputSeparator   = "mapreduce.output.textoutputformat.separator"
	propKeySeparator      = "mapreduce.map.output.key.field.separator"
	propPartitionOptions  = "mapreduce.partition.keypartitioner.options"
	propComparatorOptions = "mapreduce.partition.keycomparator.options"
	propComparator        = "mapreduce.job.output.key.comparator.class"
	propCacheFiles        = "mapreduce.job.cache.files"
	propCacheArchives     = "mapreduce.job.cache.archives"
	propMapEnv            = "mapreduce.map.env"
	propReduceEnv         = "mapreduce.reduce.env"
	propPriority          = "mapreduce.job.priority"
	propMapMemory         = "mapreduce.map.memory.mb"
	propReduceMemory      = "mapreduce.reduce.memory.mb"
	propFileSystem        = "fs.defaultFS"
)

// newNames gives the present name of each deprecated one.
var newNames = map[string]string{
	"mapred.job.name":                           propName,
	"mapred.map.tasks":                          propMaps,
	"mapred.reduce.tasks":                       propReduces,
	"mapred.task.timeout":                       propTimeout,
	"mapred.map.max.attempts":                   propMapAttempts,
	"mapred.reduce.max.attempts":                propReduceAttempts,
	"mapred.map.tasks.speculative.execution":    propMapSpeculative,
	"mapred.reduce.tasks.speculative.execution": propReduceSpeculative,
	"mapred.min.split.size":                     propMinSplit,
	"mapred.line.input.format.linespermap":      propLinesPerMap,
	"key.value.separator.in.input.line":         propInputSeparator,
	"mapred.input.dir":                          propInputDir,
	"mapred.output.dir":                         propOutputDir,
	"mapred.output.compress":                    propCompress,
	"mapred.output.compression.codec":           propCodec,
	"mapred.textoutputformat.separator":         propOutputSeparator,
	"map.output.key.field.separator":            propKeySeparator,
	"mapred.text.key.partitioner.options":       propPartitionOptions,
	"mapred.text.key.comparator.options":        propComparatorOptions,
	"mapred.output.key.comparator.class":        propComparator,
	"mapred.cache.files":                        propCacheFiles,
	"mapred.cache.archives":                     propCacheArchives,
	"fs.default.name":                           propFileSystem,
	"mapred.job.queue.name":                     "mapreduce.job.queuename",
	"mapred.job.priority":                       propPriority,
	"mapred.job.map.memory.mb":                  propMapMemory,
	"mapred.job.reduce.memory.mb":               propReduceMemory,
	"mapred.max.split.size":                     "mapreduce.input.fileinputformat.split.maxsize",
	"mapred.input.dir.recursive":                "mapreduce.input.fileinputformat.input.dir.recursive",
	"mapred.max.map.failures.percent":           "mapreduce.map.failures.maxpercent",
	"mapred.max.reduce.failures.percent":        "mapreduce.reduce.failures.maxpercent",
	"mapred.skip.map.max.skip.records":          "mapreduce.map.skip.maxrecords",
	"mapred.skip.reduce.max.skip.groups":        "mapreduce.reduce.skip.maxgroups",
	"mapred.linerecordreader.maxlength":         "mapreduce.input.linerecordreader.line.maxlength",
	"mapred.map.child.env":                      propMapEnv,
	"mapred.reduce.child.env":                   propReduceEnv,
}

// refusal says why a property is not supported. The property is still accepted
// with its harmless value, which is usually Hadoop's default.
type refusal struct{ harmless, reason string }

const (
	noPartialOutput = "a job's output is never missing a failed task's part"
	noSkipping      = "a command's records are never skipped"
)

// refused holds the properties that would change a job's result. Those that
// name a Java class are refused too, without being listed.
var refused = map[string]refusal{
	"mapreduce.map.failures.maxpercent":                                     {"0", noPartialOutput},
	"mapreduce.reduce.failures.maxpercent":                                  {"0", noPartialOutput},
	"mapreduce.map.skip.maxrecords":                                         {"0", noSkipping},
	"mapreduce.reduce.skip.maxgroups":                                       {"0", noSkipping},
	"mapreduce.input.linerecordreader.line.maxlength":                       {"2147483647", "long lines are never dropped"},
	"aggregate.max.num.unique.values":                                       {"9223372036854775807", "UniqValueCount counts every value"},
	propInputDir:                                                            {"", "name the input with -input"},
	"stream.map.streamprocessor":                                            {"", "name the command with -mapper"},
	"stream.combine.streamprocessor":                                        {"", "name the command with -combiner"},
	"stream.reduce.streamprocessor":                                         {"", "name the command with -reducer"},
	"stream.stderr.reporter.prefix":                                         {"reporter:", "reports start with reporter:"},
	"mapred.mapper.new-api":                                                 {"false", "Java mappers can't run"},
	"mapred.reducer.new-api":                                                {"false", "Java reducers can't run"},
	"mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs": {"false", "sub-folders are always read; name the files with a glob"},
}

// The Java classes whose work is built in.
const (
	classTextInput       = "org.apache.hadoop.mapred.TextInputFormat"
	classKeyValueInput   = "org.apache.hadoop.mapred.KeyValueTextInputFormat"
	classNLineInput      = "org.apache.hadoop.mapred.lib.NLineInputFormat"
	classTextOutput      = "org.apache.hadoop.mapred.TextOutputFormat"
	classIdentityMapper  = "org.apache.hadoop.mapred.lib.IdentityMapper"
	classIdentityReducer = "org.apache.hadoop.mapred.lib.IdentityReducer"
	classAggregate       = "org.apache.hadoop.mapred.lib.aggregate.ValueAggregatorReducer"
	classHashPartitioner = "org.apache.hadoop.mapred.lib.HashPartitioner"
	classKeyPartitioner  = "org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner"
	classOldComparator   = "org.apache.hadoop.mapred.lib.KeyFieldBasedComparator"
	classNewComparator   = "org.apache.hadoop.mapreduce.lib.partition.KeyFieldBasedComparator"
	classTextComparator  = "org.apache.hadoop.io.Text$Comparator"
	classText            = "org.apache.hadoop.io.Text"
	classDefaultCodec    = "org.apache.hadoop.io.compress.DefaultCodec"
	classDeflateCodec    = "org.apache.hadoop.io.compress.DeflateCodec"
	classGzipCodec       = "org.apache.hadoop.io.compress.GzipCodec"
	classZstdCodec       = "org.apache.hadoop.io.compress.ZStandardCodec"
)

var codecs = map[string]string{
	classDefaultCodec: "deflate",
	classDeflateCodec: "deflate",
	classGzipCodec:    "gzip",
	classZstdCodec:    "zstd",
}
