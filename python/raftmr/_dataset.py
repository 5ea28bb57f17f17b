"""The records that a step gives, and the steps that can read them."""

from __future__ import annotations

import importlib
import operator
import sys
import types
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Generic, Literal, NoReturn, TypeVar, overload

from raftmr import _columns, _steps
from raftmr._graph import Graph, Node, Step, called

T_co = TypeVar("T_co", covariant=True)
T = TypeVar("T")
U = TypeVar("U")
K = TypeVar("K")
V = TypeVar("V")
S = TypeVar("S")


class Dataset(Generic[T_co]):
    """The records that a step gives. Any number of later steps may read them.

    A keyed record is a pair (key, value). A key is None, a number, a str, bytes, or
    a tuple of those. Any other value must only be something that can be pickled.
    """

    def __init__(self, graph: Graph, node: Node) -> None:
        self._graph, self._node = graph, node
        # These have the same records in forms that need no Python object for each.
        self._tables: Dataset[Any] | None = None
        self._parquet_splits: Dataset[Any] | None = None

    def __iter__(self) -> NoReturn:
        raise TypeError("a Dataset has no records until the job runs; write it out, or pass it to a step as side=")

    def _add(self, op: str, step: Step, *others: Dataset[Any], **settings: Any) -> Dataset[Any]:
        for other in others:
            if not isinstance(other, Dataset):
                raise TypeError(f"{step.name} needs a Dataset, and was given a {type(other).__name__}")
        return Dataset(self._graph, self._graph.add(op, step, self._node, *(other._node for other in others), **settings))

    def _call(
        self, step: Step, transform: _steps.Transform, side: Dataset[Any] | None = None, *, holds_records: bool = False, **settings: Any
    ) -> Dataset[Any]:
        """Add a transform. One that holds records back starts a chain, so that earlier steps' errors keep their place."""
        result = self._add("call", step, *([] if side is None else [side]), **settings)
        result._node.chain, result._node.starts_chain = [transform], holds_records or side is not None
        result._node.holds_records = holds_records
        return result

    @overload
    def map(self, f: Callable[[T_co], U]) -> Dataset[U]: ...
    @overload
    def map(self, f: Callable[[T_co, list[S]], U], side: Dataset[S]) -> Dataset[U]: ...
    def map(self, f: Callable[..., U], side: Dataset[Any] | None = None) -> Dataset[U]:
        """Replace each record with what f returns for it.

        With `side`, f gets a second argument: all of that data set, as a list. Each
        process loads it once and shares it between calls, so f must not change it.
        """
        return self._call(called("map"), _steps.map_records(_function(f)), side)

    @overload
    def flat_map(self, f: Callable[[T_co], Iterable[U]]) -> Dataset[U]: ...
    @overload
    def flat_map(self, f: Callable[[T_co, list[S]], Iterable[U]], side: Dataset[S]) -> Dataset[U]: ...
    def flat_map(self, f: Callable[..., Iterable[U]], side: Dataset[Any] | None = None) -> Dataset[U]:
        """Replace each record with those that f returns or yields for it. `side` is as for `map`."""
        return self._call(called("flat_map"), _steps.flat_map(_function(f)), side)

    @overload
    def filter(self, f: Callable[[T_co], object]) -> Dataset[T_co]: ...
    @overload
    def filter(self, f: Callable[[T_co, list[S]], object], side: Dataset[S]) -> Dataset[T_co]: ...
    def filter(self, f: Callable[..., object], side: Dataset[Any] | None = None) -> Dataset[T_co]:
        """Keep the records for which f returns something true. `side` is as for `map`."""
        return self._call(called("filter"), _steps.filter_records(_function(f)), side)

    def map_partitions(self, f: Callable[[Iterator[T_co]], Iterable[U]]) -> Dataset[U]:
        """Call f once in each task, with an iterator over its records, and give the records that f yields.

        It is the place to load a model or open a connection.
        """
        return self._call(called("map_partitions"), _steps.map_partitions(_function(f)), holds_records=True)

    def map_batches(self, f: Callable[[Any], Any]) -> Dataset[dict[str, Any]]:
        """Call f with one `pyarrow.Table` of the records after another, and give the rows of the tables that it returns, as dicts.

        No row becomes a Python object on its way from `read_parquet`, to another `map_batches`, or to `write_parquet`.
        """
        step, arrow, in_loop = called("map_batches"), _import_arrow(), self._graph.loop is not self._node.loop
        if self._tables is not None and not in_loop:
            tables = self._tables
        elif self._parquet_splits is not None and not in_loop:
            tables = self._parquet_splits._call(step, arrow.DECODE_PARQUET, holds_records=True)
        else:
            tables = self._call(step, arrow.FROM_DICTS, holds_records=True)
        tables = tables._call_on_tables(step, arrow.map_tables(_function(f)))
        result = tables._call_on_tables(step, arrow.TO_DICTS)
        result._tables, result._node.optional = tables, True
        return result

    def _call_on_tables(self, step: Step, transform: _steps.Transform) -> Dataset[Any]:
        """Add a transform that joins the chain before it if it can, so that its tables are not copied."""
        result = self._call(step, transform)
        result._node.holds_records = True
        return result

    def key_by(self, f: Callable[[T_co], K]) -> Dataset[tuple[K, T_co]]:
        """Pair each record with the key that f returns for it."""
        return self._call(called("key_by"), _steps.key_by(_function(f)))

    def keys(self: Dataset[tuple[K, V]]) -> Dataset[K]:
        """Give the key of each pair."""
        return self._call(called("keys"), _steps.KEYS)

    def values(self: Dataset[tuple[K, V]]) -> Dataset[V]:
        """Give the value of each pair."""
        return self._call(called("values"), _steps.VALUES)

    def map_values(self: Dataset[tuple[K, V]], f: Callable[[V], U]) -> Dataset[tuple[K, U]]:
        """Replace the value of each pair. Pairs that are already grouped by key then need no second shuffle."""
        return self._call(called("map_values"), _steps.map_values(_function(f)))

    def _reduce_by_key(self, step: Step, f: Callable[[Any, Any], Any], check: _steps.Transform = _steps.PAIRS) -> Dataset[Any]:
        combined = self._call(step, check)._call(step, _steps.combine(_function(f)))
        return combined._call(step, _steps.reduce_groups(f), holds_records=True, by_key=True, sums=f is operator.add)

    def reduce_by_key(self: Dataset[tuple[K, V]], f: Callable[[V, V], V]) -> Dataset[tuple[K, V]]:
        """Give each key once, with its values merged.

        f gets the earlier value first. It must be associative, because values are also merged before the shuffle.
        """
        return self._reduce_by_key(called("reduce_by_key"), f)

    def sum_by_key(self: Dataset[tuple[K, V]]) -> Dataset[tuple[K, V]]:
        """Give each key once, with the sum of its values."""
        return self._reduce_by_key(called("sum_by_key"), operator.add, _steps.SUMMANDS)

    def count_by_value(self) -> Dataset[tuple[T_co, int]]:
        """Give each different record once, with the number of times that it comes. The records must be keys."""
        return self._add("count_by_value", called("count_by_value"))

    def reduce(self: Dataset[T], f: Callable[[T, T], T]) -> Dataset[T]:
        """Merge all the records into one, as `reduce_by_key` would. An empty data set gives none."""
        step = called("reduce")
        return self._call(step, _steps.key_by(lambda _: None))._reduce_by_key(step, f)._call(step, _steps.VALUES)

    def count(self) -> Dataset[int]:
        """Give one record: the number of records."""
        return self._add("count", called("count"))

    def group_by_key(
        self: Dataset[tuple[K, V]], f: Callable[[K, Iterator[V]], Iterable[U]], sort_by: Callable[[V], Any] | None = None
    ) -> Dataset[U]:
        """Call f(key, values) for each key, and give the records that it yields.

        `values` is an iterator, and may be larger than memory. They are in the data
        set's order, or sorted by what `sort_by` returns for them.
        """
        step = called("group_by_key")
        pairs: Dataset[Any] = self
        if sort_by is not None:
            order = _function(sort_by)
            pairs = self._call(step, _steps.map_values(lambda value: (order(value), value)))
        return pairs._call(step, _steps.call_groups(_function(f)), holds_records=True, by_key=True, sorts_values=sort_by is not None)

    @overload
    def join(
        self: Dataset[tuple[K, V]], other: Dataset[tuple[K, U]], how: Literal["inner"] = "inner"
    ) -> Dataset[tuple[K, tuple[V, U]]]: ...
    @overload
    def join(self: Dataset[tuple[K, V]], other: Dataset[tuple[K, U]], how: Literal["left"]) -> Dataset[tuple[K, tuple[V, U | None]]]: ...
    @overload
    def join(
        self: Dataset[tuple[K, V]], other: Dataset[tuple[K, U]], how: Literal["outer"]
    ) -> Dataset[tuple[K, tuple[V | None, U | None]]]: ...
    @overload
    def join(self: Dataset[tuple[K, V]], other: Dataset[tuple[K, U]], how: Literal["anti"]) -> Dataset[tuple[K, V]]: ...
    def join(self, other: Dataset[Any], how: str = "inner") -> Dataset[Any]:
        """Give (key, (left, right)) for each pairing of two records with the same key.

        "left" also gives this side's records that have no match, and "outer" those of
        both sides, with None for what is missing. "anti" gives only this side's
        records that have no match, unchanged. A key may have any number of records.
        """
        if how not in ("inner", "left", "outer", "anti"):
            raise ValueError(f'how must be "inner", "left", "outer" or "anti", and is {how!r}')
        return self._add("join", called("join"), other, how=how)

    def distinct(self, key: Callable[[T_co], Any] | None = None) -> Dataset[T_co]:
        """Keep the first record of each key. Without `key`, the records must be keys themselves."""
        step = called("distinct")
        if key is None:
            return self._add("distinct", step)
        return self._call(step, _steps.key_by(_function(key)))._add("first_by_key", step)

    def sort_by(self, key: Callable[[T_co], Any], reverse: bool = False) -> Dataset[T_co]:
        """Sort the records, keeping equal ones in order. When written, the files are in order by name."""
        step = called("sort_by")
        return self._call(step, _steps.key_by(_function(key)))._add("sort", step, reverse=bool(reverse))

    def top(self, n: int, key: Callable[[T_co], Any]) -> Dataset[T_co]:
        """Give the n records with the largest keys, the largest first."""
        step = called("top")
        return self._call(step, _steps.key_by(_function(key)))._add("top", step, count=operator.index(n))

    def union(self, *others: Dataset[U]) -> Dataset[T_co | U]:
        """Give all the records of the data sets, one data set after another."""
        return self._add("union", called("union"), *others)

    def reshuffle(self) -> Dataset[T_co]:
        """Spread the records over many tasks, in order. Use it before a slow step whose input is small, or can't be split."""
        return self._add("reshuffle", called("reshuffle"))

    def _write(self, step: Step, name: str, parts: int | None, **files: Any) -> None:
        if parts not in (None, 1):
            raise ValueError(f"parts must be 1 or None, and is {parts!r}; --reducers sets the number of tasks after a shuffle")
        self._add("write", step, files={"name": name, "one_file": parts == 1, **files})

    def write_text(self, name: str = "", *, parts: int | None = None) -> None:
        """Write a line for each record, with tabs between a tuple's fields.

        The files are part-00000 onward, in --output or in its folder `name`. With `parts=1` there is one.
        """
        self._write(called("write_text"), name, parts, format="text")

    def write_jsonl(self, name: str = "", *, parts: int | None = None) -> None:
        """Write each record as a line of JSON. `name` and `parts` are as for `write_text`."""
        self._write(called("write_jsonl"), name, parts, format="jsonl")

    def write_csv(
        self, name: str = "", *, columns: Iterable[str] | None = None, spreadsheet: bool = False, parts: int | None = None
    ) -> None:
        """Write dicts, or tuples that have a field for each of `columns`, with a header in each file.

        Without `columns`, the header has every key of every record, which takes a second
        pass. `spreadsheet=True` gives one file with a byte-order mark, in which text that
        looks like a formula stays text. `name` and `parts` are as for `write_text`.
        """
        parts = 1 if parts is None and (spreadsheet or (self._graph.printed and not name)) else parts
        self._write(called("write_csv"), name, parts, format="csv", columns=_columns.names(columns), spreadsheet=bool(spreadsheet))

    def write_parquet(self, name: str = "", *, schema: str | Mapping[str, type | str] | None = None, parts: int | None = None) -> None:
        """Write dicts, or tuples that have a field for each column of `schema`, as Parquet.

        A schema looks like "id bigint, tags list<string>" or {"id": int, "tags": "list<string>"}.
        Without one, the types are worked out from all the records, which takes a second
        pass. `name` and `parts` are as for `write_text`.
        """
        parts = 1 if parts is None and self._graph.printed and not name else parts
        step, declared = called("write_parquet"), _columns.schema_text(schema)
        if self._tables is None:
            self._write(step, name, parts, format="parquet", schema=declared)
            return
        arrow, tables = _import_arrow(), self._tables
        if declared and parts is None:
            pieces = tables._call_on_tables(step, arrow.encode_parquet(declared, packed=False))
        else:
            packed = tables._call_on_tables(step, arrow.PACK)
            schemas = None if declared else packed._add("keys", step)._add("distinct", step)
            packed = packed if parts is None else packed._add("gather", step)
            pieces = packed._call(step, arrow.encode_parquet(declared, packed=True), schemas, holds_records=True)
        pieces._write(step, name, parts, format="parquet_pieces", schema=declared)
        self._graph.nodes[-1].encoded = self._node


def _import_arrow() -> types.ModuleType:
    try:
        return importlib.import_module("raftmr._arrow")
    except ImportError as error:
        raise ImportError(f"map_batches needs pyarrow ({error}); install it for {sys.executable}, or use --python") from None


F = TypeVar("F", bound=Callable[..., Any])


def _function(f: F) -> F:
    if not callable(f):
        raise TypeError(f"this step needs a function, and was given {f!r}")
    return f
