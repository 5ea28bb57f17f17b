"""The job that --param job names, for the suite wide-pipelines."""

from mapper import PAIR_OF

import raftmr


def one_round(numbers: raftmr.Dataset[tuple[int, int]]) -> raftmr.Dataset[tuple[int, int]]:
    sent = numbers.flat_map(lambda pair: [pair, ((pair[0] * 7 + 1) % 1000, pair[1])])
    return sent.sum_by_key().map_values(lambda total: total % 1_000_003)


def pipeline(p: raftmr.Pipeline) -> None:
    match job := p.params["job"]:
        case "csv":
            amounts = p.read_csv(columns=["key", "amount"], types={"amount": int}).map(lambda row: (row["key"], row["amount"]))
        case "nested" | "scripts":
            amounts = p.read_jsonl().map(PAIR_OF[job])
        case "strings":
            amounts = p.read_parquet().map(PAIR_OF[job])
        case "join":
            left = p.read_csv(columns=["id", "key"]).map(lambda row: (row["id"], row["key"]))
            right = p.read_csv("amounts", columns=["id", "amount"], types={"amount": int}).map(lambda row: (row["id"], row["amount"]))
            amounts = left.join(right).values()
        case "loop":
            first = p.read_csv(types={"key": int, "amount": int}).map(lambda row: (row["key"], row["amount"]))
            p.iterate(first, one_round, 200).write_text()
            return
    amounts.sum_by_key().write_text()


raftmr.main(pipeline)
