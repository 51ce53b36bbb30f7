"""Reads what is left in a damaged SQLite file, page by page.

SQLite reaches a row only through its schema and a path of pages, and stops at the first bad one.
Here every page is read for itself, as https://www.sqlite.org/fileformat.html describes, so a bad
page costs only the rows that are in it. Deleted rows are not found, since we have SQLite zero them.
"""

import os
import sqlite3
import struct
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from typing import Any, BinaryIO

from lifeloop.storage.sql.sqlite_connection import SqliteTx, address_of
from lifeloop.storage.sql.transaction import Row, Schema, Tx

_USUAL_PAGE_BYTES = 4096
# The kinds of page that hold records, and the size of each one's header.
_INDEX_INTERIOR, _INDEX_LEAF, _TABLE_LEAF = 2, 10, 13
_HEADER_BYTES = {_INDEX_INTERIOR: 12, _INDEX_LEAF: 8, _TABLE_LEAF: 8}
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}
_UNREADABLE = (sqlite3.DatabaseError, MemoryError)

Key = tuple[Any, ...]


class Remains:
    """A private copy of a damaged database. Opening it folds in its log, if that was copied too."""

    def __init__(self, path: str, state_dir: str) -> None:
        self._path = path
        # Where the original is.
        self.state_dir = state_dir
        self._page_bytes = _USUAL_PAGE_BYTES
        with suppress(*_UNREADABLE), closing(self._connect()) as tx:
            tx.value("PRAGMA user_version")
            self._page_bytes = tx.value("PRAGMA page_size")
        self._page_count = -(-os.path.getsize(path) // self._page_bytes)

    def _connect(self) -> SqliteTx:
        tx = SqliteTx(address_of(self._path, "mode=rw"), Schema("remains", ()), lambda: 0)
        tx.run("PRAGMA writable_schema = ON")  # It then passes over a definition that is damaged.
        return tx

    def records(self) -> Iterator[tuple[int | None, Row]]:
        """Every row and index entry that is whole, with its rowid if it has one, in no order.

        Nothing says which table one is of, or that it is right. Its shape and checksum must.
        """
        with open(self._path, "rb") as file:
            for number in range(2, self._page_count + 1):  # The first holds only the schema.
                page = self._page(file, number)
                if page[0] not in _HEADER_BYTES:
                    continue
                for index in range(min(int.from_bytes(page[3:5]), len(page) // 4)):
                    pointer = _HEADER_BYTES[page[0]] + 2 * index
                    with suppress(ValueError, IndexError, struct.error):
                        yield self._cell(file, page, int.from_bytes(page[pointer : pointer + 2]))

    def _page(self, file: BinaryIO, number: int) -> bytes:
        file.seek((number - 1) * self._page_bytes)
        return file.read(self._page_bytes)

    def _cell(self, file: BinaryIO, page: bytes, at: int) -> tuple[int | None, Row]:
        size, at = _varint(page, at + 4 if page[0] == _INDEX_INTERIOR else at)
        rowid, at = _varint(page, at) if page[0] == _TABLE_LEAF else (None, at)
        room = self._page_bytes
        if size > self._page_count * room:
            raise ValueError("The record is larger than the file")
        most = room - 35 if page[0] == _TABLE_LEAF else (room - 12) * 64 // 255 - 23
        least = (room - 12) * 32 // 255 - 23
        here = size if size <= most else least + (size - least) % (room - 4)
        here = here if here <= most else least
        payload, link = bytearray(page[at : at + here]), page[at + here : at + here + 4]
        while len(payload) < size:
            number = int.from_bytes(link)
            more = self._page(file, number) if 1 < number <= self._page_count else b""
            if len(more) <= 4:
                raise ValueError("The rest of the record is lost")
            link = more[:4]
            payload += more[4 : 4 + size - len(payload)]
        return rowid, _values_in(bytes(payload))

    def missing_from(self, rebuilt: Tx, table: str, key: Sequence[str]) -> set[Key] | None:
        """The keys that a table had and `rebuilt` lacks; None if nothing lists them any more."""
        select = f"SELECT {', '.join(key)} FROM {table}"
        query = "SELECT name FROM pragma_index_list(?) WHERE NOT partial ORDER BY origin"
        ways = [*(f"INDEXED BY {name}" for name in rebuilt.column(query, table)), "NOT INDEXED"]
        present = set(map(tuple, rebuilt.run(select)))
        found: list[tuple[int, set[Key]]] = []
        for way in ways:
            with suppress(*_UNREADABLE), closing(self._connect()) as tx:
                listed = set(map(tuple, tx.run(f"{select} {way}")))
                found.append((len(listed), listed - present))
        # One list may end early without an error, or hold a key with a changed byte.
        return min(found, key=lambda each: (-each[0], len(each[1])))[1] if found else None


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """The number at a place, and the place after it."""
    value = 0
    for end in range(at, at + 8):
        value = value << 7 | data[end] & 0x7F
        if data[end] < 0x80:
            return value, end + 1
    return value << 8 | data[at + 8], at + 9


def _values_in(record: bytes) -> Row:
    header_bytes, at = _varint(record, 0)
    start = header_bytes
    values: list[Any] = []
    while at < header_bytes:
        kind, at = _varint(record, at)
        size = (kind - 12) // 2 if kind >= 12 else 8 if kind == 7 else _INTEGER_BYTES.get(kind, 0)
        data = record[start : start + size]
        start += size
        if kind >= 12:
            values.append(data.decode() if kind % 2 else data)
        elif kind == 7:
            values += struct.unpack(">d", data)
        elif kind in _INTEGER_BYTES:
            values.append(int.from_bytes(data, signed=True))
        else:
            values.append({8: 0, 9: 1}.get(kind))
    if start != len(record):
        raise ValueError("The record's header disagrees with its size")
    return values
