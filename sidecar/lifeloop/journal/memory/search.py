"""Finds the entries that `recall` ranks, and the turns that they belong to.

A *turn* is a prompt with all that follows it in its session, up to the next prompt.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import islice, starmap

from msgspec import Struct

from lifeloop.formats.search_words import phrase
from lifeloop.journal import store
from lifeloop.journal.memory.conversation import END_OF_TIME_MS
from lifeloop.journal.store import IN_ORDER, IN_SESSION, LAST_FIRST, POSITION, Entry
from lifeloop.storage.sql.transaction import Tx

MAX_DISTINCT_READ = 2000
# Around this many of the best matches, so many of the user's words on each side are ranked too.
MAX_CENTRES, MAX_NEAR = 20, 3
MAX_REPEATS = 10
MAX_TURNS_OF_A_FILE = 200
MAX_EDITS_READ = 100
_HIT_COLUMNS = (
    f"number, repository, session_id, kind, {POSITION}, at_ms, pinned, substr(text, 1, 200)"
)
_USERS = f"journal_entries INDEXED BY journal_users_words WHERE {store.IS_USERS} AND {IN_SESSION}"
_PROMPTS = f"{_USERS} AND kind = 'prompt'"


class Hit(Struct, gc=False):
    """An entry that holds some of a query's terms."""

    number: int
    repository: str
    session_id: str
    kind: str
    position: int
    at_ms: int
    pinned: int
    start: str
    bm25: float = 0


class Search(Struct):
    """What may be found. `kept_since_ms` gives `retention.since_ms` of any project."""

    tx: Tx
    # None for every project.
    repository: str | None
    kept_since_ms: Callable[[str], tuple[int, int]]
    since_ms: int = 0
    # Only these entries, as numbers with commas between.
    among: str | None = None

    def best(self, query: str, period_ms: tuple[int, int] | None, count: int) -> list[Hit]:
        """The best matches of an FTS5 query: `count` of what was said, and as many deeds."""
        spoken: list[Hit] = []
        deeds: list[Hit] = []
        repeats: Counter[tuple[str, str]] = Counter()
        for hit in self._matches(query, period_ms, by_score=True):
            repeats[hit.kind, hit.start] += 1
            if repeats[hit.kind, hit.start] <= MAX_REPEATS:
                (deeds if hit.kind in store.DEED_KINDS else spoken).append(hit)
            if len(spoken) == count or len(repeats) > MAX_DISTINCT_READ:
                break
        centres = spoken[:MAX_CENTRES] if self.among is None else []
        return spoken + deeds[:count] + [each for hit in centres for each in self._words_near(hit)]

    def _words_near(self, hit: Hit) -> Iterator[Hit]:
        """They may match too weakly to be among the best, and yet hold the answer."""
        for side, order in (("<", LAST_FIRST), (">", IN_ORDER)):
            query = f"SELECT {_HIT_COLUMNS} FROM {_USERS} AND {POSITION} {side} ? AND at_ms >= ?"
            place = hit.repository, hit.session_id, hit.position, self.since_ms
            rows = self.tx.run(f"{query} ORDER BY {order} LIMIT {MAX_NEAR}", *place).fetchall()
            yield from filter(self._is_kept, starmap(Hit, rows))

    def has(self, query: str) -> bool:
        return any(self._matches(query))

    def _matches(
        self, query: str, period_ms: tuple[int, int] | None = None, *, by_score: bool = False
    ) -> Iterator[Hit]:
        """The best first, or else the newest."""
        score, order = ("-bm25(journal_words)", "score") if by_score else ("0", "rowid")
        # Narrowing first spares the scoring of the rest. The `+` keeps FTS5 from seeking each.
        narrow = "" if self.among is None else f" AND +rowid IN ({self.among})"
        if period_ms:
            narrow += f" AND +rowid IN (SELECT number {self._within(period_ms)})"
        return self._hits(
            f"SELECT {_HIT_COLUMNS}, score FROM (SELECT rowid, {score} AS score FROM journal_words"
            f" WHERE journal_words MATCH ?1{narrow} ORDER BY {order} DESC LIMIT -1) AS found"
            f" CROSS JOIN journal_entries ON number = found.rowid WHERE {self._is_ours}",
            query,
        )

    def latest(self, period_ms: tuple[int, int] | None, limit: int) -> list[Hit]:
        """The latest requests, for a search without words."""
        which = "kind = 'prompt' AND weight > 0"
        if self.among is not None:
            which = f"number IN ({self.among}) AND kind IN ('prompt', 'edit')"
        query = f"SELECT {_HIT_COLUMNS} {self._within(period_ms)} AND {which} ORDER BY {LAST_FIRST}"
        return list(islice(self._hits(query), limit))

    def _within(self, period_ms: tuple[int, int] | None) -> str:
        start, end = period_ms or (self.since_ms, END_OF_TIME_MS)
        between = f"{POSITION} BETWEEN {start} AND {end}"
        return f"FROM journal_entries WHERE {self._is_ours} AND {between}"

    @property
    def _is_ours(self) -> str:
        project = "repository = ?2" if self.repository else "?2 IS NULL"
        return f"{project} AND NOT is_withdrawn AND kind != 'fork' AND at_ms >= {self.since_ms}"

    def _is_kept(self, entry: Entry | Hit) -> bool:
        calls_since_ms, words_since_ms = self.kept_since_ms(entry.repository)
        is_call = entry.kind in ("command", "run")
        return bool(entry.pinned) or entry.at_ms >= (calls_since_ms if is_call else words_since_ms)

    def _hits(self, sql: str, query: str | None = None) -> Iterator[Hit]:
        with closing(self.tx.run(sql, query, self.repository)) as rows:
            yield from filter(self._is_kept, starmap(Hit, rows))

    def holders(self, query: str, hits: Sequence[Hit]) -> tuple[int, set[int]]:
        """How many entries of the journal match a query, and the numbers of the hits that do."""
        numbers = ",".join(str(hit.number) for hit in hits)
        count, found = self.tx.run(
            f"SELECT count(*), group_concat(rowid) FILTER (WHERE rowid IN ({numbers}))"
            " FROM journal_words WHERE journal_words MATCH ?",
            query,
        ).fetchone()
        return count, set(map(int, found.split(","))) if found else set()

    def size(self) -> int:
        """About how many entries the journal has. Counting them would take too long."""
        ends = "SELECT (SELECT max(number) FROM {0}) - (SELECT min(number) FROM {0}) + 1"
        return int(self.tx.value(ends.format("journal_entries")) or 0)

    def turns_up_to(self, hit: Hit, count: int) -> list[int]:
        """The numbers of the prompt that began a hit's turn, and of those before it."""
        query = f"SELECT number FROM {_PROMPTS} AND {POSITION} <= ? ORDER BY {LAST_FIRST} LIMIT ?"
        return self.tx.column(query, hit.repository, hit.session_id, hit.position, count)

    def turn_of(self, entry: Entry | Hit) -> "Turn":
        session = entry.repository, entry.session_id
        first = f"SELECT {POSITION}, number FROM {_PROMPTS} AND {POSITION} %s ? ORDER BY %s LIMIT 1"
        before = self.tx.run(first % ("<=", LAST_FIRST), *session, entry.position).fetchone()
        after = self.tx.value(first % (">", IN_ORDER), *session, entry.position)
        start, prompt = before or (0, None)
        return Turn(self.tx, session, start, after or END_OF_TIME_MS, prompt)

    def narrow_to_file(self, path: str) -> None:
        """Keep to the latest turns that edited a file, or any file in a folder."""
        edits = [
            hit
            for hit in self._matches(phrase(path))
            if hit.kind == "edit" and f"/{path}/" in f"/{hit.start}/"
        ]
        edits.sort(key=lambda hit: hit.at_ms)
        turns = {self.turn_of(hit) for hit in edits[-MAX_TURNS_OF_A_FILE:]}
        numbers = [number for turn in turns for number in turn.numbers()]
        self.among = ",".join(map(str, numbers + [hit.number for hit in edits]))

    def around(self, entry: Entry, limit: int) -> list[Entry]:
        """An entry among the talk before and after it, in order."""
        talk = f"{IN_SESSION} AND kind IN {store.SPOKEN_KINDS} AND NOT is_withdrawn AND {POSITION}"
        place = entry.repository, entry.session_id, entry.position, limit
        before = store.select(self.tx, f"{talk} < ? ORDER BY {LAST_FIRST} LIMIT ?", *place)
        after = store.select(self.tx, f"{talk} > ? ORDER BY {IN_ORDER} LIMIT ?", *place)
        before = before[: max((limit - 1) // 2, limit - 1 - len(after))]
        return list(filter(self._is_kept, [*before[::-1], entry, *after][:limit]))


class Turn(Struct, frozen=True):
    tx: Tx
    session: tuple[str, str]
    # The positions of its prompt and of the next; and the number of its prompt, if it has one.
    start: int
    end: int
    prompt_number: int | None

    def numbers(self) -> list[int]:
        query = f"SELECT number FROM journal_entries WHERE {IN_SESSION} AND {POSITION}"
        return self.tx.column(f"{query} BETWEEN ? AND ?", *self.session, self.start, self.end - 1)

    def deeds(self, kind: str, limit: int = MAX_EDITS_READ) -> list[Entry]:
        """Its replies or its edits, the latest first."""
        query = (
            "SELECT number FROM journal_entries INDEXED BY journal_agents_deeds"
            f" WHERE {store.IS_AGENTS} AND {store.OF_SESSION} AND {POSITION} BETWEEN ? AND ?"
            f" ORDER BY {LAST_FIRST} LIMIT ?"
        )
        numbers = self.tx.column(query, *self.session, kind, self.start, self.end - 1, limit)
        return [store.numbered(self.tx, number) for number in numbers]
