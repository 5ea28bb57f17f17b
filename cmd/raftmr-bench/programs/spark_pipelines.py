"""The pipelines for spark.py. Those whose names start with rdd call the same Python functions as raftmr's."""

import json
import operator

from functions import long_document, succeeded, user_and_bytes
from pyspark.sql import functions as F


def revenue(spark, orders, source, output):
    customers = spark.read.csv(f"{source}/customers.csv", "customer_id long, name string, country string", header=True)
    joined = orders.join(F.broadcast(customers.select("customer_id", "country")), "customer_id")
    sums = joined.groupBy("country", F.trunc("date", "month").alias("month")).agg(F.sum(orders.quantity * orders.cents).alias("revenue"))
    sums.withColumn("month", F.date_format("month", "yyyy-MM")).write.csv(output, header=True)


def revenue_from_csv(spark, source, output):
    # A line break in quotes needs multiLine, with which Spark reads a file in one task.
    schema = "order_id long, customer_id long, date date, product string, quantity long, cents long, note string"
    revenue(spark, spark.read.csv(f"{source}/orders.csv", schema, header=True, multiLine=True, escape='"'), source, output)


def revenue_from_parquet(spark, source, output):
    revenue(spark, spark.read.parquet(f"{source}/orders.parquet"), source, output)


def events(spark, source, output):
    rows = spark.read.json(source, "user string, status int, bytes long")
    rows.where(rows.status == 200).groupBy("user").sum("bytes").write.csv(output, sep="\t")


def pagerank(spark, source, output):
    # Both tables are partitioned and sorted once, so a round shuffles only its sums.
    edges = spark.read.csv(source, "node int, target int", sep="\t").repartition("node").sortWithinPartitions("node").cache()
    nodes = edges.groupBy("node").count().sortWithinPartitions("node").cache()
    ranks = nodes.withColumn("rank", F.lit(1.0))
    for _ in range(10):
        shares = edges.join(ranks.select("node", (F.col("rank") / F.col("count")).alias("share")).hint("shuffle_hash"), "node")
        received = shares.groupBy(F.col("target").alias("node")).agg(F.sum("share").alias("received"))
        ranks = nodes.join(received, "node", "left").withColumn("rank", 0.15 + 0.85 * F.coalesce("received", F.lit(0.0)))
    ranks.select("node", "rank").write.csv(output, sep="\t")
    spark.catalog.clearCache()


def write_sums(pairs, output):
    pairs.reduceByKey(operator.add).map(lambda pair: f"{pair[0]}\t{pair[1]}").saveAsTextFile(output)


def rdd_wordcount(spark, source, output):
    write_sums(spark.sparkContext.textFile(source).flatMap(str.split).map(lambda word: (word, 1)), output)


def rdd_events(spark, source, output):
    write_sums(spark.sparkContext.textFile(source).map(json.loads).filter(succeeded).map(user_and_bytes), output)


def rdd_dedupe(spark, source, output):
    spark.sparkContext.textFile(source).flatMap(long_document).reduceByKey(lambda first, _: first).values().saveAsTextFile(output)


JOBS = {
    "revenue-csv": revenue_from_csv,
    "revenue-parquet": revenue_from_parquet,
    "events": events,
    "pagerank": pagerank,
    "rdd-wordcount": rdd_wordcount,
    "rdd-events": rdd_events,
    "rdd-dedupe": rdd_dedupe,
}
