"""The functions that every contender runs."""

import hashlib
import json
from typing import Any


def succeeded(event: dict[str, Any]) -> bool:
    status: int = event["status"]
    return status == 200


def user_and_bytes(event: dict[str, Any]) -> tuple[str, int]:
    return event["user"], event["bytes"]


def is_long(document: dict[str, Any]) -> bool:
    return len(document["text"].split()) >= 50


def digest(document: dict[str, Any]) -> bytes:
    return hashlib.md5(document["text"].encode(), usedforsecurity=False).digest()


def long_document(line: str) -> list[tuple[bytes, str]]:
    """Give a long document's digest and line. Peers keep the line, which spares them pickling a dict and writing JSON."""
    document = json.loads(line)
    return [(digest(document), line.rstrip("\n"))] if is_long(document) else []
