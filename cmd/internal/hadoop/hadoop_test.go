package hadoop

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/raftmr/raftmr/client"
)

// parse splits line at spaces, and reads each ~ as a space.
func parse(line string) (*CommandLine, error) {
	args := strings.Fields("-input in -output out " + line)
	for i := range args {
		args[i] = strings.ReplaceAll(args[i], "~", " ")
	}
	return Parse(args)
}

func mustParse(t *testing.T, line string) *CommandLine {
	t.Helper()
	job, err := parse(line)
	must(t, err)
	return job
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func enterFolder(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		must(t, os.MkdirAll(filepath.Dir(name), 0o700))
		must(t, os.WriteFile(name, []byte(text), 0o600))
	}
}

func TestDefaults(t *testing.T) {
	job := mustParse(t, "-mapper cat")
	expect(t, "reducers", job.Reducers, 1)
	expect(t, "timeout", job.TaskTimeout, 10*time.Minute)
	expect(t, "splits", job.EvenSplits, client.EvenSplits{Count: 2, MaxBytes: 32 << 20})
	expect(t, "attempts", []int{job.Stages["map"].MaxAttempts, job.Stages["reduce"].MaxAttempts}, []int{4, 4})
	expect(t, "notes", job.Notes, nil)
}

func TestOldAndNewNamesAreOneProperty(t *testing.T) {
	old := mustParse(t, `-D mapred.reduce.tasks=3 -Dmapred.map.tasks=5 -jobconf mapred.job.name=nightly -D mapred.task.timeout=0
		-D mapred.map.max.attempts=2 -D mapred.reduce.tasks.speculative.execution=FALSE -D mapred.min.split.size=9
		-D mapred.output.compress=true -D mapred.output.compression.codec=org.apache.hadoop.io.compress.GzipCodec`)
	present := mustParse(t, `-D mapred.reduce.tasks=8 -D mapreduce.job.reduces=3 -D mapreduce.job.maps=5 -D mapreduce.job.name=nightly
		-D mapreduce.task.timeout=0 -D mapreduce.map.maxattempts=2 -D mapreduce.reduce.speculative=false
		-D mapreduce.input.fileinputformat.split.minsize=9 -D mapreduce.output.fileoutputformat.compress=true
		-D mapreduce.output.fileoutputformat.compress.codec=org.apache.hadoop.io.compress.GzipCodec`)
	for _, job := range []*CommandLine{old, present} {
		maps, reduces := job.Stages["map"], job.Stages["reduce"]
		expect(t, "settings",
			[]any{job.Reducers, job.EvenSplits, job.Name, job.TaskTimeout, maps.MaxAttempts, maps.NoBackups, reduces.NoBackups, job.Compress},
			[]any{3, client.EvenSplits{Count: 5, MinBytes: 9, MaxBytes: 32 << 20}, "nightly", time.Duration(client.Unlimited), 2, false, true, "gzip"})
	}
	expect(t, "default codec", mustParse(t, "-D mapred.output.compress=true").Compress, "deflate")
}

func TestFlagsOverridePropertiesWhichOverrideFiles(t *testing.T) {
	enterFolder(t, map[string]string{"job.xml": "\uFEFF" + `<?xml version="1.0" encoding="ISO-8859-1"?>
		<configuration>
		  <property><name> mapred.reduce.tasks </name><value> 7 </value><description>parts</description></property>
		  <property name="mapreduce.job.name" value="day-${my.day}"/>
		</configuration>`})
	expect(t, "file", mustParse(t, "-conf job.xml").Reducers, 7)
	expect(t, "reference", mustParse(t, "-conf job.xml -D my.day=3").Name, "day-3")
	expect(t, "property", mustParse(t, "-D mapreduce.job.reduces=2 -conf job.xml").Reducers, 2)
	expect(t, "flag", mustParse(t, "-numReduceTasks 5 -D mapreduce.job.reduces=2").Reducers, 5)

	mapOnly := mustParse(t, "-numReduceTasks 5 -reducer NONE -combiner cat").Spec
	expect(t, "NONE", []any{mapOnly.Reducers, mapOnly.Combiner, mapOnly.Reducer}, []any{client.MapOnly, "", ""})
}

func TestPaths(t *testing.T) {
	job, err := Parse([]string{"-input", "a,logs/{x,y}/*", "file:///b", "--input", "s3a://bucket/c", "-output", "file:/out"})
	must(t, err)
	expect(t, "input", job.Inputs, []string{"a", "logs/{x,y}/*", "/b", "s3://bucket/c"})
	expect(t, "output", job.Output, "/out")
}

func TestVariables(t *testing.T) {
	job := mustParse(t, "-D my.own-setting=a~b -D mapred.job.queue.name=q -cmdenv A=1=2 -cmdenv B=cut~here -cmdenv my_own_setting=last")
	env := job.Env
	for _, want := range []string{"my_own_setting=a b", "mapred_job_queue_name=q", "mapreduce_job_queuename=q", "mapred_task_timeout=600000"} {
		if !slices.Contains(env, want) {
			t.Errorf("%s is not among %q", want, env)
		}
	}
	expect(t, "-cmdenv", env[len(env)-3:], []string{"A=1=2", "B=cut", "my_own_setting=last"})
	expect(t, "notes", len(job.Notes), 1)
	if env := mustParse(t, "-D x=héllo -D stream.jobconf.truncate.limit=2").Env; !slices.Contains(env, "x=hé") {
		t.Errorf("x is not cut short in %q", env)
	}
}

func TestEachStageHasItsOwnVariablesAndLimit(t *testing.T) {
	job := mustParse(t, `-D mapred.child.env=A=all,B=all -D mapreduce.map.env=A=list,C=list,D=list -D mapreduce.map.env.C=x,y -cmdenv D=last
		-D mapreduce.job.running.map.limit=3 -D mapreduce.job.running.reduce.limit=-1`)
	expect(t, "map variables", job.Streaming.MapEnv, []string{"A=list", "C=x,y"})
	expect(t, "reduce variables", job.Streaming.ReduceEnv, []string{"A=all", "B=all"})
	expect(t, "limits", []int{job.Stages["map"].MaxRunning, job.Stages["reduce"].MaxRunning}, []int{3, 0})
}

func TestPriorityAndNeedsNeverFailAJob(t *testing.T) {
	for value, want := range map[string]int32{"VERY_HIGH": 2, "NORMAL": 0, "low": -1, "7": 7} {
		job := mustParse(t, "-D mapred.job.priority="+value)
		expect(t, "priority and notes for "+value, []int{int(job.Priority), len(job.Notes)}, []int{int(want), 0})
	}
	job := mustParse(t, "-D mapred.job.map.memory.mb=4096 -D mapreduce.map.cpu.vcores=1 -D mapreduce.reduce.memory.mb=-1 -D mapreduce.reduce.cpu.vcores=4")
	maps, reduces := job.Stages["map"], job.Stages["reduce"]
	expect(t, "memory", []int64{maps.ReserveMemoryBytes, reduces.ReserveMemoryBytes, job.TaskMemoryBytes}, []int64{4 << 30, 0, 0})
	expect(t, "cores", []int{maps.ReserveCPUs, reduces.ReserveCPUs, job.TaskCPUs}, []int{0, 4, 0})
	job = mustParse(t, "-D mapreduce.job.priority=URGENT -D mapreduce.map.memory.mb=4g")
	expect(t, "notes for bad values", len(job.Notes), 2)
}

func TestShippedFiles(t *testing.T) {
	enterFolder(t, map[string]string{"src/map.py": "", "src/Reduce.Rscript": "", "words": "", "d.zip": ""})
	job := mustParse(t, "-files words#w,src -archives d.zip#d -file src/map.py src/Reduce.Rscript -file src/map.py -mapper src/map.py~-v -reducer Reduce.Rscript")
	var names []string
	for _, file := range job.Files {
		names = append(names, file.Name)
		expect(t, file.Name+" is an archive", file.Archive, file.Name == "d")
	}
	expect(t, "names", names, []string{"w", "src", "map.py", "Reduce.Rscript", "d"})
	expect(t, "mapper", job.Mapper, "map.py -v")
}

func TestTuningIsAccepted(t *testing.T) {
	tuned := mustParse(t, `-fs file:/// -jt local -verbose -D mapreduce.map.java.opts=-Xmx3g -D io.sort.mb=500 -D mapreduce.map.failures.maxpercent=0
		-D mapreduce.map.output.compress=true -D mapreduce.map.output.compress.codec=org.apache.hadoop.io.compress.SnappyCodec
		-D my.model.class=forest -inputformat TextInputFormat -partitioner org.apache.hadoop.mapred.lib.HashPartitioner
		-mapper org.apache.hadoop.mapred.lib.IdentityMapper -reducer org.apache.hadoop.mapred.lib.IdentityReducer`).Spec
	plain := mustParse(t, "").Spec
	tuned.Env, plain.Env = nil, nil
	expect(t, "spec", tuned, plain)
}

func TestRefusalsNameTheirCause(t *testing.T) {
	enterFolder(t, map[string]string{"a/x": "", "b/x": "", "bad.xml": "<configuration><property>", "more.xml": "<configuration><include/></configuration>"})
	const comparator = "-D mapred.output.key.comparator.class="
	for _, c := range []struct {
		line, names string
		status      int
	}{
		{"-mapper python3 map.py", `"map.py"`, ExitFailed},
		{"-mapper -reducer cat", "-mapper needs a value", ExitFailed},
		{"-maper cat", "-maper", ExitFailed},
		{"-D novalue", "novalue", ExitFailed},
		{"-numReduceTasks many", "-numReduceTasks", ExitFailed},
		{"-mapper com.example.WordMapper", "com.example.WordMapper", ExitFailed},
		{"-inputformat SequenceFileInputFormat", "SequenceFileInputFormat", ExitFailed},
		{"-outputformat com.example.Many", "com.example.Many", ExitFailed},
		{"-partitioner com.example.Ranges", "com.example.Ranges", ExitFailed},
		{"-inputreader StreamXmlRecordReader,begin=a", "StreamXmlRecordReader", ExitFailed},
		{"-files a/x#../x", "plain file name", ExitFailed},
		{"-file absent.py", "absent.py", ExitFailed},
		{"-files absent.py", "absent.py", ExitFailed},
		{"-cacheFile absent.py", "absent.py", ExitFileNotFound},
		{"-conf absent.xml", "absent.xml", ExitFileNotFound},
		{"-conf a/x", "is empty", ExitInvalid},
		{"-conf bad.xml", "bad.xml", ExitInvalid},
		{"-conf more.xml", "<include>", ExitInvalid},
		{"-files a/x,b/x", "both be called x", ExitInvalid},
		{"-io typedbytes", "typedbytes", ExitInvalid},
		{"-fs hdfs://namenode", "hdfs://namenode", ExitInvalid},
		{"-D mapred.max.map.failures.percent=5", "mapred.max.map.failures.percent", ExitInvalid},
		{"-D mapred.output.value.groupfn.class=a.Groups", "a.Groups", ExitInvalid},
		{"-D a=${a}${a}${a}", "a is longer", ExitInvalid},
		{comparator + "a.Order", "a.Order", ExitInvalid},
		{comparator + classOldComparator + " -D mapred.text.key.comparator.options=-k1x", "-k1x", ExitInvalid},
		{"-D mapred.output.compress=true -D mapred.output.compression.codec=org.apache.hadoop.io.compress.SnappyCodec", "SnappyCodec", ExitInvalid},
		{"-input hdfs:///logs", "hdfs:///logs", ExitNotLaunched},
	} {
		_, err := parse(c.line)
		status := ExitFailed
		if refusal, ok := errors.AsType[*Error](err); ok {
			status = refusal.Status
		}
		if err == nil || !strings.Contains(err.Error(), c.names) || status != c.status {
			t.Errorf("%s: status %d and error %v, want %d and %s", c.line, status, err, c.status, c.names)
		}
	}
}
