"""Go shortens the batches that it sends to Python, which must not change what they hold."""

import json

from support import run, script, write


def test_rows_keep_their_own_keys_and_strings() -> None:
    wide = {f"key{n}": f"value{n}" for n in range(200)}
    rows = [{"a": "x", "b": {"a": 1.5}}, {"a": "x", "b": {"a": 2}}, {"b": "a", "a": ["x", "b"]}, {}, ["a"], wide, {"a": "y" * 300, "b": 0}]
    write({"in/1.jsonl": "".join(json.dumps(row) + "\n" for row in rows), "in/2.jsonl": f"{json.dumps(wide)}\n" * 3})
    write({"job.py": script("p.read_jsonl().map(repr).write_text()")})
    assert run() == list(map(repr, rows + [wide] * 3))


def test_a_sum_takes_ints_of_any_size_among_other_numbers() -> None:
    values = {"small": [255, 65535, -1, 2**31 - 1, 2**31 - 1], "large": [1, 2, 2**70, 3, 4], "mixed": [1, 2, 0.5, True, 4]}
    write({f"in/{n}.jsonl": "".join(json.dumps({"k": key, "v": row[n]}) + "\n" for key, row in values.items()) for n in range(5)})
    write({"job.py": script("p.read_jsonl().map(lambda row: (row['k'], row['v'])).sum_by_key().write_text()")})
    assert sorted(run()) == sorted(f"{key}\t{sum(row)}" for key, row in values.items())
