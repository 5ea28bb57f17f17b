import java.io.IOException;
import java.util.HashSet;
import java.util.Set;
import java.util.StringTokenizer;
import java.util.TreeSet;

import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Partitioner;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.input.FileSplit;
import org.apache.hadoop.mapreduce.lib.map.TokenCounterMapper;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.reduce.IntSumReducer;
import org.apache.hadoop.mapreduce.lib.reduce.LongSumReducer;

/** The benchmark's jobs in Hadoop's local mode. Arguments: the job, and a scratch folder. */
public class HadoopJobs {
  public static class Places extends Mapper<LongWritable, Text, Text, Text> {
    private final Set<String> seen = new HashSet<>();

    @Override
    protected void map(LongWritable offset, Text line, Context out) throws IOException, InterruptedException {
      for (StringTokenizer words = new StringTokenizer(line.toString()); words.hasMoreTokens(); ) {
        String word = words.nextToken();
        if (seen.add(word)) {
          out.write(new Text(word), new Text(((FileSplit) out.getInputSplit()).getPath().toUri().getPath()));
        }
      }
    }
  }

  public static class JoinPlaces extends Reducer<Text, Text, Text, Text> {
    @Override
    protected void reduce(Text word, Iterable<Text> places, Context out) throws IOException, InterruptedException {
      Set<String> sorted = new TreeSet<>();
      places.forEach(place -> sorted.add(place.toString()));
      out.write(word, new Text(String.join(",", sorted)));
    }
  }

  public static class Sizes extends Mapper<LongWritable, Text, Text, LongWritable> {
    @Override
    protected void map(LongWritable offset, Text line, Context out) throws IOException, InterruptedException {
      String[] fields = line.toString().split(" ", 11);
      out.write(new Text(fields[0]), new LongWritable(Long.parseLong(fields[9])));
    }
  }

  /** Passes on the lines that have the literal, or all of them if there is none. */
  public static class Lines extends Mapper<LongWritable, Text, Text, NullWritable> {
    private String literal;

    @Override
    protected void setup(Context context) {
      literal = context.getConfiguration().get("literal");
    }

    @Override
    protected void map(LongWritable offset, Text line, Context out) throws IOException, InterruptedException {
      if (literal == null || line.toString().contains(literal)) {
        out.write(line, NullWritable.get());
      }
    }
  }

  /** The sorted lines start with random characters, so the first byte splits them evenly. */
  public static class ByFirstByte extends Partitioner<Text, NullWritable> {
    @Override
    public int getPartition(Text line, NullWritable nothing, int reducers) {
      return Math.min(reducers - 1, Math.max(0, line.getBytes()[0] - '0') * reducers / ('z' - '0' + 8));
    }
  }

  public static void main(String[] args) throws Exception {
    int threads = Integer.parseInt(System.getenv("THREADS"));
    Configuration settings = new Configuration();
    settings.set("hadoop.tmp.dir", args[1] + "/hadoop");
    settings.set("mapreduce.jobtracker.staging.root.dir", args[1] + "/hadoop/staging");
    settings.setInt("mapreduce.local.map.tasks.maximum", threads);
    settings.setInt("mapreduce.local.reduce.tasks.maximum", threads);
    settings.setInt("mapreduce.task.io.sort.mb", 256);
    settings.setInt("mapreduce.client.completion.pollinterval", 50);
    settings.setLong("mapreduce.input.fileinputformat.split.minsize", 128L << 20);
    Job job = Job.getInstance(settings);
    job.setNumReduceTasks(threads);
    job.setOutputKeyClass(Text.class);
    switch (args[0]) {
      case "wordcount" -> {
        job.setMapperClass(TokenCounterMapper.class);
        job.setCombinerClass(IntSumReducer.class);
        job.setReducerClass(IntSumReducer.class);
        job.setOutputValueClass(IntWritable.class);
      }
      case "index" -> {
        job.setMapperClass(Places.class);
        job.setReducerClass(JoinPlaces.class);
        job.setOutputValueClass(Text.class);
      }
      case "bytes-per-client" -> {
        job.setMapperClass(Sizes.class);
        job.setReducerClass(LongSumReducer.class);
        job.setOutputValueClass(LongWritable.class);
      }
      case "sort" -> {
        job.setMapperClass(Lines.class);
        job.setPartitionerClass(ByFirstByte.class);
        job.setOutputValueClass(NullWritable.class);
      }
      case "grep" -> {
        job.getConfiguration().set("literal", System.getenv("LITERAL"));
        job.setMapperClass(Lines.class);
        job.setNumReduceTasks(0);
        job.setOutputValueClass(NullWritable.class);
      }
      default -> throw new IllegalArgumentException(args[0]);
    }
    FileInputFormat.addInputPath(job, new Path(System.getenv("INPUT")));
    FileOutputFormat.setOutputPath(job, new Path(System.getenv("OUTPUT")));
    System.exit(job.waitForCompletion(false) ? 0 : 1);
  }
}
