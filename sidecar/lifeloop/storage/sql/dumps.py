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
from lifeloop_protocol.limits import MIB

ROWS_PER_INSERT = 100

# Each table's columns, as the types that a line must hold. `Raw` is a body: JSON, kept as bytes.
Tables = Mapping[str, tuple[type, ...]]


def as_line(table: str, row: Row) -> bytes:
    """One row as a line of an export."""
    columns = [Raw(value) if isinstance(value, bytes) else value for value in row]
    return msgspec.json.encode([table, *columns]) + b"\n"


@contextmanager
def spooled(rows: Iterable[tuple[str, Row]]) -> Iterator[tuple[IO[bytes], int]]:
    """A nameless file of the rows, and its size, which an archive must know in advance."""
    with tempfile.SpooledTemporaryFile(MIB) as file:
        for table, row in rows:
            file.write(as_line(table, row))
        yield file, file.tell()


def read_rows(lines: Iterable[bytes], tables: Tables, name: str) -> Iterator[tuple[str, Row]]:
    """Each line's table and row, checked against `tables`. `name` is the file's, for errors."""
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
    """Insert each row into its table.

    A table's name becomes part of the SQL, so it must come from `read_rows` or our own code.
    """
    for (table, width), group in groupby(rows, _table_and_width):
        sql = f"INSERT INTO {table} VALUES ({', '.join('?' * width)})"
        while batch := [row for _, row in islice(group, ROWS_PER_INSERT)]:
            tx.run_many(sql, batch)


def _table_and_width(table_and_row: tuple[str, Row]) -> tuple[str, int]:
    table, row = table_and_row
    return table, len(row)
