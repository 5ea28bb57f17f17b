"""Prints the key and amount of each record, for the job that the argument names. job.py uses the same functions."""

import csv
import json
import sys
from typing import Any


def innermost(record: dict[str, Any]) -> tuple[str, int]:
    leaf = record["child"]["child"]["child"]["child"]["child"]["child"]["child"]
    return leaf["key"], leaf["amount"]


PAIR_OF = {
    "csv": lambda cells: (cells[1], cells[3]),
    "nested": innermost,
    "scripts": lambda record: (record["ключ"], record["金額"]),
    "strings": lambda row: (row["key"], len(row["title"]) + len(row["url"]) + len(row["body"])),
}

if __name__ == "__main__":
    records = csv.reader(sys.stdin) if sys.argv[1] == "csv" else map(json.loads, sys.stdin)
    sys.stdout.writelines(f"{key}\t{amount}\n" for key, amount in map(PAIR_OF[sys.argv[1]], records))
