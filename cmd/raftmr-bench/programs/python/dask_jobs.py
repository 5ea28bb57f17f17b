"""The job that the argument names, as a Dask bag on processes. It uses foldby and distinct, which need no shuffle."""

import json
import operator
import os
import sys

import dask
import dask.bag
from functions import long_document, succeeded, user_and_bytes


def main(job: str) -> None:
    dask.config.set(scheduler="processes", num_workers=int(os.environ["THREADS"]))
    lines = dask.bag.read_text(os.environ["INPUT"] + "/*", blocksize="64MiB", encoding="utf-8")
    key, value = operator.itemgetter(0), operator.itemgetter(1)
    if job == "wordcount":
        result = lines.map(str.split).flatten().frequencies().starmap("{}\t{}".format)
    elif job == "events":
        sizes = lines.map(json.loads).filter(succeeded).map(user_and_bytes)
        result = sizes.foldby(key, lambda total, pair: total + pair[1], 0, operator.add, 0).starmap("{}\t{}".format)
    else:
        result = lines.map(long_document).flatten().distinct(key=key).map(value)
    result.to_textfiles("part-*", encoding="utf-8", last_endline=True)


if __name__ == "__main__":
    main(sys.argv[1])
