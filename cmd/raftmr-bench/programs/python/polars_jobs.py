"""The job that the argument names, in Polars. Files are scanned lazily, and go through its streaming engine."""

import os
import sys

os.environ["POLARS_MAX_THREADS"] = os.environ["THREADS"]

import polars as pl

INPUT = os.environ["INPUT"]


def revenue(orders: pl.LazyFrame) -> None:
    customers = pl.scan_csv(f"{INPUT}/customers.csv").select("customer_id", "country")
    groups = orders.join(customers, on="customer_id").group_by("country", month=pl.col("date").dt.month_start())
    sums = groups.agg(revenue=(pl.col("quantity") * pl.col("cents")).sum())
    sums.with_columns(pl.col("month").dt.strftime("%Y-%m")).sink_csv("result")


def write_pairs(pairs: pl.LazyFrame) -> None:
    pairs.sink_csv("result", separator="\t", include_header=False)


def events() -> None:
    rows = pl.scan_ndjson(f"{INPUT}/*", schema={"user": pl.String, "status": pl.Int32, "bytes": pl.Int64})
    write_pairs(rows.filter(status=200).group_by("user").agg(pl.sum("bytes")))


def pagerank() -> None:
    edges = pl.read_csv(f"{INPUT}/*", separator="\t", has_header=False, schema={"node": pl.Int32, "target": pl.Int32}).lazy()
    nodes = edges.group_by("node").len("degree").collect().lazy()
    ranks = nodes.with_columns(rank=1.0)
    for _ in range(10):
        shares = edges.join(ranks.select("node", share=pl.col("rank") / pl.col("degree")), on="node")
        received = shares.group_by(node="target").agg(pl.sum("share"))
        ranks = nodes.join(received, on="node", how="left").with_columns(rank=0.15 + 0.85 * pl.col("share").fill_null(0))
        ranks = ranks.collect(engine="streaming").lazy()
    write_pairs(ranks.select("node", "rank"))


match sys.argv[1]:
    case "revenue-csv":
        revenue(pl.scan_csv(f"{INPUT}/orders.csv", schema_overrides={"date": pl.Date}))
    case "revenue-parquet":
        revenue(pl.scan_parquet(f"{INPUT}/orders.parquet"))
    case "events":
        events()
    case "pagerank":
        pagerank()
