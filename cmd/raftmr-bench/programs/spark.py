"""Runs one job for each line [job, input, output] on stdin, and answers with a line.

The jobs here use DataFrames only, so no record passes through Python. Those of the pipelines are in spark_pipelines.
"""

import json
import os
import sys

import spark_pipelines
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

threads = int(os.environ["THREADS"])
spark = (
    SparkSession.builder.master(f"local[{threads}]")
    .config("spark.driver.memory", "6g")
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.driver.extraJavaOptions", "-XX:+UseParallelGC")
    .config("spark.sql.shuffle.partitions", 2 * threads)
    .config("spark.ui.enabled", "false")
    .config("spark.ui.showConsoleProgress", "false")
    .getOrCreate()
)
spark.sparkContext.setLogLevel("ERROR")


def word():
    return F.explode(F.split("value", " ")).alias("word")


def index(lines):
    # Each word carries only its file's short name until repeats are gone.
    pairs = lines.select(word(), F.col("_metadata.file_name").alias("name")).distinct()
    folder = os.path.dirname(lines.inputFiles()[0].removeprefix("file://")) + "/"
    paths = F.collect_list(F.concat(F.lit(folder), "name"))
    return pairs.groupBy("word").agg(F.array_join(F.array_sort(paths), ",").alias("files"))


def bytes_per_client(lines):
    size = F.substring_index(F.substring_index("value", " ", 10), " ", -1).cast("long")
    return lines.groupBy(F.substring_index("value", " ", 1).alias("client")).agg(F.sum(size).alias("size"))


jobs = {
    "wordcount": lambda lines: lines.select(word()).groupBy("word").count(),
    "index": index,
    "sort": lambda lines: lines.sort("value"),
    "bytes-per-client": bytes_per_client,
    "grep": lambda lines: lines.where(F.col("value").contains(os.environ["LITERAL"])),
}

for order in sys.stdin:
    job, source, output = json.loads(order)
    if job == "empty":
        # One task for each byte of the input, as raftmr has.
        tasks = os.path.getsize(source if os.path.isfile(source) else source + "/00000.txt")
        spark.sparkContext._jsc.sc().range(0, tasks, 1, tasks).count()
        os.mkdir(output)
    elif job in spark_pipelines.JOBS:
        spark_pipelines.JOBS[job](spark, source, output)
    else:
        result = jobs[job](spark.read.text(source))
        result.select(F.concat_ws("\t", *result.columns)).write.text(output)
    print("done", flush=True)
