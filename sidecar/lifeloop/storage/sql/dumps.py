"""Rows as JSON lines, the form in which an export holds a database: `[table, column, ...]`."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby, islice
from typing import IO

import msgspec
from msgspec import Raw

from lifeloop.storage.sql.transaction import Row, Tx
from lifeloop_protocol.errors import InvalidArchive

# Each table's columns, as the types that a line must hold. `Raw` is a body: JSON, kept as bytes.
Tables = Mapping[str, tuple[type, ...]]


def as_line(table: str, row: Row) -> bytes:
    columns = [Raw(value) if isinstance(value, bytes) else value for value in row]
    return msgspec.json.encode([table, *columns]) + b"\n"


@contextmanager
def spooled(rows: Iterable[tuple[str, Row]]) -> Iterator[tuple[IO[bytes], int]]:
    """A nameless file of the rows, and its size, which an archive must know in advance."""
    with tempfile.SpooledTemporaryFile(2**20) as file:
        for table, row in rows:
            file.write(as_line(table, row))
        yield file, file.tell()


def read_rows(lines: Iterable[bytes], tables: Tables, name: str) -> Iterator[tuple[str, Row]]:
    for number, line in enumerate(lines, 1):
        try:
            first, *columns = msgspec.json.decode(line, type=list[Raw])
            table = msgspec.json.decode(first, type=str)
            row = [
                bytes(raw) if kind is Raw else msgspec.json.decode(raw, type=kind)
                for raw, kind in zip(columns, tables[table], strict=True)
            ]
        except (ValueError, KeyError, RecursionError) as error:
            raise InvalidArchive(f"Line {number} of {name} is not a row ({error})") from None
        yield table, row


def insert_rows(tx: Tx, rows: Iterable[tuple[str, Row]]) -> None:
    """Table names must have come through `read_rows`, or from our own code."""
    for (table, width), group in groupby(rows, lambda each: (each[0], len(each[1]))):
        sql = f"INSERT INTO {table} VALUES ({', '.join('?' * width)})"
        while batch := [row for _, row in islice(group, 100)]:
            tx.run_many(sql, batch)
