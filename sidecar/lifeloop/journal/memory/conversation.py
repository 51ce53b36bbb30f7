"""Reads one session for a brief. Every query here is bounded, and walks an index."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

from lifeloop.core.context import Context
from lifeloop.journal import retention, store, writing
from lifeloop.journal.store import END_OF_TIME_MS, IN_ORDER, IN_SESSION, LAST_FIRST, POSITION, Entry
from lifeloop.journal.wording import WITHDRAWS, subject_of
from lifeloop.project.locate import Project
from lifeloop.storage.sql.transaction import Row, Tx
from lifeloop_protocol.errors import printable
from lifeloop_protocol.journal import EntryKind

_MAX_ANCESTORS = 16
MAX_WORDS_READ = 400


class Words(NamedTuple):
    """Enough of something that the user said to choose it by. Most are never read whole."""

    number: int
    session_id: str
    kind: str
    at_ms: int
    position: int
    weight: int
    start: str

    @property
    def level(self) -> int:
        return self.weight % WITHDRAWS


_WORDS_COLUMNS = f"number, session_id, kind, at_ms, {POSITION}, weight, substr(text, 1, 400)"


class Memory(NamedTuple):
    """One project's entries that have not expired."""

    tx: Tx
    repository: str
    since_ms: tuple[int, int]

    def rows(self, columns: str, index: str, condition: str, *arguments: object) -> list[Row]:
        """The condition goes on to the order and the limit."""
        query = f"SELECT {columns} FROM journal_entries INDEXED BY {index}"
        query += f" WHERE {retention.IS_KEPT} AND {condition}"
        return list(self.tx.run(query, *self.since_ms, *arguments))

    def words(self, index: str, condition: str, *arguments: object) -> list[Words]:
        """The latest that meet a condition, the newest first."""
        condition += f" ORDER BY {store.NEWEST_FIRST} LIMIT {MAX_WORDS_READ}"
        return [Words(*row) for row in self.rows(_WORDS_COLUMNS, index, condition, *arguments)]

    def entry(self, number: int) -> Entry:
        return store.numbered(self.tx, number)

    def fork(self, session_id: str) -> Entry | None:
        return store.find(self.tx, self.repository, session_id, "fork", "")


@contextmanager
def memory_of(context: Context, project: Project) -> Iterator[Memory]:
    repository = printable(project.repository)
    since_ms = retention.bounds_of(context, repository).since_ms(context.clock())
    with writing.reading(context) as tx:
        yield Memory(tx, repository, since_ms)


class Conversation:
    """One session's entries, with those that it inherits as a fork."""

    def __init__(self, memory: Memory, session_id: str) -> None:
        self.memory, self.session_id = memory, session_id
        # By each session's id, its own first, the last position that counts.
        self.lineage = {session_id: END_OF_TIME_MS}
        while len(self.lineage) <= _MAX_ANCESTORS:
            fork = memory.fork(session_id)
            if fork is None or fork.text in self.lineage:
                break
            self.lineage[fork.text] = min(int(fork.details), self.lineage[session_id])
            session_id = fork.text

    def _rows(
        self, columns: str, index: str, condition: str, limit: int, order: str = LAST_FIRST
    ) -> list[Row]:
        condition += f" AND {IN_SESSION} AND {POSITION} <= ? ORDER BY {order} LIMIT ?"
        rows: list[Row] = []
        for name, until in list(self.lineage.items())[:: 1 if order == LAST_FIRST else -1]:
            arguments = self.memory.repository, name, until, limit - len(rows)
            rows += self.memory.rows(columns, index, condition, *arguments)
        return rows

    @cached_property
    def words(self) -> list[Words]:
        """The user's first request and their latest words, in order."""
        rows = self._rows(_WORDS_COLUMNS, "journal_users_words", store.IS_USERS, MAX_WORDS_READ)
        words = [Words(*row) for row in reversed(rows)]
        return words if self.first is None or self.first in words else [self.first, *words]

    @property
    def requests(self) -> dict[Words, str]:
        """The latest request and the first, with what a brief calls them."""
        prompts = [each for each in self.words if each.weight and each.kind == "prompt"]
        latest = dict.fromkeys(prompts[-1:], "latest request")
        return latest | {self.first: "first request"} if self.first else {}

    @cached_property
    def first(self) -> Words | None:
        """The first request, or failing that, the first words that say anything."""
        for kind in ("kind = 'prompt'", "TRUE"):
            condition = f"{store.IS_USERS} AND weight > 0 AND {kind}"
            for row in self._rows(_WORDS_COLUMNS, "journal_users_words", condition, 1, IN_ORDER):
                return Words(*row)
        return None

    @cached_property
    def task(self) -> Words | None:
        """The first request that names a task, which "@src/" or a lone word does not."""
        prompts = (each for each in self.words if each.weight and each.kind == "prompt")
        longer = (each for each in prompts if not each.start.strip().encode().isalpha())
        return next((e for e in longer if subject_of(e.start) or "://" in e.start), self.first)

    def without_other_branches(self, said: list[Words]) -> list[Words]:
        """Where a conversation forked, the user meant each side to go its own way."""
        others = {each.session_id for each in said} - self.lineage.keys()
        forks = filter(None, map(self.memory.fork, others))
        ends = self.lineage | {each.session_id: 0 for each in forks if each.text in self.lineage}
        return [each for each in said if each.position <= ends.get(each.session_id, END_OF_TIME_MS)]

    def count_words(self) -> int:
        condition = f"{store.IS_USERS} AND weight > 0"
        rows = self._rows("count(*)", "journal_users_words", condition, len(self.lineage))
        return sum(row[0] for row in rows)

    def agents_rows(self, kind: EntryKind, limit: int, columns: str = "number") -> list[Row]:
        """The agent's replies, edits or plans, the latest first."""
        condition = f"{store.IS_AGENTS} AND kind = '{kind}'"
        return self._rows(columns, "journal_agents_deeds", condition, limit)

    def latest(self, kind: EntryKind) -> Entry | None:
        return next((self.memory.entry(row[0]) for row in self.agents_rows(kind, 1)), None)

    def checks(self, limit: int) -> list[Entry]:
        rows = self._rows(store.COLUMNS, "journal_checks", store.IS_CHECK, limit)
        return list(map(store.entry_of, rows))

    @cached_property
    def ends(self) -> tuple[Entry, Entry] | None:
        """Its first entry and its last."""
        first, last = (
            self._rows("number", "journal_by_session", "kind != 'fork'", 1, order)
            for order in (IN_ORDER, LAST_FIRST)
        )
        return (self.memory.entry(first[0][0]), self.memory.entry(last[0][0])) if first else None
