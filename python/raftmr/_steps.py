"""What each step does to a stream of records, inside a task.

Users' functions are called from generators. The built-in `map` would take a
StopIteration that one of them raised for the end of the records.
"""

import dataclasses
import functools
import inspect
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn

from raftmr._batch import all_atoms, own_copy
from raftmr._convert import as_pair
from raftmr._errors import BadInput, show

Function = Callable[..., Any]
Records = Iterator[Any]


@dataclasses.dataclass
class Context:
    """What a step knows of its place in a task."""

    # This is the side input, if the step has one.
    side: list[Any] | None
    # The records are in key order, and the results must keep that order.
    keyed: bool
    # The results go straight to another of the user's functions.
    followed: bool = False
    # This is the key whose values are being worked on, as a tuple of one.
    key: tuple[Any, ...] = ()


@dataclasses.dataclass(frozen=True)
class Transform:
    """One step's work in Python."""

    apply: Callable[[Records, Context], Records]
    # Each result comes from one record, before the next is read. So a record that fails can be skipped.
    per_record: bool = True
    # The results have the records' keys, in the same order.
    keeps_keys: bool = False


def _with_side(f: Function, context: Context) -> Function:
    side = context.side
    return f if side is None else lambda record: f(record, side)


def map_records(f: Function) -> Transform:
    def apply(records: Records, context: Context) -> Records:
        call = _with_side(f, context)
        return (call(record) for record in records)

    return Transform(apply)


def filter_records(f: Function) -> Transform:
    def apply(records: Records, context: Context) -> Records:
        keep = _with_side(f, context)
        return (record for record in records if keep(record))

    return Transform(apply, keeps_keys=True)


def flat_map(f: Function) -> Transform:
    def apply(records: Records, context: Context) -> Records:
        call = _with_side(f, context)
        return _flatten((call(record) for record in records), f, context)

    return Transform(apply)


def _flatten(results: Iterable[Iterable[Any]], f: Function, context: Context) -> Records:
    """Join what f has returned, copying any record that something else might still change.

    A generator may change a record after yielding it, and a list may hold one record
    twice. Pickling copies the records that go straight back to Go.
    """
    if context.followed or inspect.isgeneratorfunction(f):
        results = (items if type(items) is list and all_atoms(items) else map(own_copy, items) for items in results)
    return itertools.chain.from_iterable(results)


def _several(result: Any) -> Iterable[Any]:
    """Refuse what is most likely one record, which would be taken apart."""
    if result is None or isinstance(result, (dict, tuple, str, bytes)):
        raise BadInput(f"the function must yield its records or return a list of them, and it returned {show(result)}")
    records: Iterable[Any] = result
    return records


def map_partitions(f: Function) -> Transform:
    return Transform(lambda records, context: _flatten([_several(f(records))], f, context), per_record=False)


def key_by(f: Function) -> Transform:
    return Transform(lambda records, _: ((f(record), record) for record in records))


def _pairs(records: Records) -> Records:
    """Refuse what is not a pair, since unpacking would also take a dict of two keys or a str of two letters."""
    return (record if type(record) is tuple and len(record) == 2 else as_pair(record) for record in records)


PAIRS = Transform(lambda records, _: _pairs(records), keeps_keys=True)

# Adding these would join them, or fail only at the key's next record.
_NOT_SUMMED = frozenset({str, bytes, list, tuple, type(None)})


def _refuse_sum(pair: tuple[Any, Any]) -> NoReturn:
    remedy = "filter it out first" if pair[1] is None else "convert it first, as with types= in read_csv"
    raise BadInput(f"sum_by_key adds numbers, and the value {show(pair[1])} is a {type(pair[1]).__name__}; {remedy}")


def _summands(records: Records, _: Context) -> Records:
    for record in records:
        pair = record if type(record) is tuple and len(record) == 2 else as_pair(record)
        yield _refuse_sum(pair) if type(pair[1]) in _NOT_SUMMED else pair


SUMMANDS = Transform(_summands, keeps_keys=True)


def map_values(f: Function) -> Transform:
    return Transform(lambda records, _: ((key, f(value)) for key, value in _pairs(records)), keeps_keys=True)


KEYS = Transform(lambda records, _: (key for key, _ in _pairs(records)))
VALUES = Transform(lambda records, _: (value for _, value in _pairs(records)))

# A table of partial results is sent on when it has this many keys, or has taken
# this many records. The second bounds results that grow, such as lists.
_COMBINED_KEYS = 100_000
_COMBINED_RECORDS = 1_000_000
_CHUNK = 10_000


def combine(f: Function) -> Transform:
    """Merge each key's values before the shuffle, for as long as that pays."""

    def tables(records: Records) -> Iterator[Iterable[Any]]:
        while True:
            totals: dict[Any, Any] = {}
            taken = 0
            while len(totals) < _COMBINED_KEYS and taken < _COMBINED_RECORDS:
                before = taken
                for taken, (key, value) in enumerate(itertools.islice(records, _CHUNK), before + 1):  # noqa: B007
                    totals[key] = f(totals[key], value) if key in totals else value
                if taken - before < _CHUNK:
                    yield totals.items()
                    return
                if len(totals) > taken * 0.95 and taken >= 2 * _CHUNK:
                    yield totals.items()
                    totals = {}
                    yield itertools.islice(records, 16 * taken)  # The keys hardly repeat.
                    break
            yield totals.items()

    def apply(records: Records, context: Context) -> Records:
        return records if context.keyed else itertools.chain.from_iterable(tables(records))

    return Transform(apply, per_record=False, keeps_keys=True)


_FIRST, _SECOND = operator.itemgetter(0), operator.itemgetter(1)


def _groups(records: Records, context: Context) -> Iterator[tuple[Any, Records]]:
    for key, pairs in itertools.groupby(records, _FIRST):
        context.key = (key,)
        yield key, map(_SECOND, pairs)


def reduce_groups(f: Function) -> Transform:
    def apply(records: Records, context: Context) -> Records:
        return ((key, functools.reduce(f, values)) for key, values in _groups(records, context))

    return Transform(apply, per_record=False, keeps_keys=True)


def call_groups(f: Function) -> Transform:
    def apply(records: Records, context: Context) -> Records:
        return _flatten((_several(f(key, values)) for key, values in _groups(records, context)), f, context)

    return Transform(apply, per_record=False)
