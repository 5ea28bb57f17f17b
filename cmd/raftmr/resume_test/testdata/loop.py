"""Adds one to each of some numbers, fifty times. It hangs or fails where files in $DIR say."""

import os
import time
from pathlib import Path

import raftmr

ROUNDS = 50


def advance(pair):
    key, done = pair
    site = Path(os.environ["DIR"])
    if key == 0:
        with (site / "ran").open("a") as ran:
            ran.write(f"round{done + 1:02}\n")
        while (site / f"hang-{done + 1}").exists():
            time.sleep(0.05)
        if (site / f"broken-{done + 1}").exists():
            raise RuntimeError("broken")
        time.sleep(0.2)
    raftmr.count("loop", "steps")
    return (key + 1) % 8, done + 1


def pipeline(p):
    start = p.read_text().flat_map(lambda _: [(key, 0) for key in range(8)]).sum_by_key()
    p.iterate(start, lambda data: data.map(advance).sum_by_key(), ROUNDS).write_text()


raftmr.main(pipeline)
