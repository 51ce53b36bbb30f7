"""Finds the entries that `recall` ranks, and the turns that they belong to.

A *turn* is a prompt with all that follows it in its session, up to the next prompt.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cache, partial
from itertools import islice, starmap

from msgspec import Struct

from lifeloop.core.context import Context
from lifeloop.formats.search_words import phrase
from lifeloop.journal import retention, store
from lifeloop.journal.store import END_OF_TIME_MS, IN_ORDER, IN_SESSION, LAST_FIRST, POSITION, Entry
from lifeloop.storage.sql.transaction import Tx

_MAX_DISTINCT_READ = 2000
# Around this many of the best matches, so many of the user's words on each side are ranked too.
_MAX_CENTRES, _MAX_NEAR = 20, 3
_MAX_REPEATS = 10
_MAX_TURNS_OF_A_FILE = 200
_HIT_COLUMNS = (
    f"number, repository, session_id, kind, {POSITION}, at_ms, pinned, substr(text, 1, 200)"
)
_USERS = f"journal_entries INDEXED BY journal_users_words WHERE {store.IS_USERS} AND {IN_SESSION}"
_PROMPTS = f"{_USERS} AND kind = 'prompt'"
_IN_TURN = f"{IN_SESSION} AND {POSITION} >= ? AND {POSITION} < ?"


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


class Search:
    """What may be found from a time on: in one project, or with None in every one."""

    def __init__(self, context: Context, tx: Tx, repository: str | None, since_ms: int) -> None:
        self.tx, self.repository, self._since_ms = tx, repository, since_ms
        self._bounds_of, self._now_s = cache(partial(retention.bounds_of, context)), context.clock()
        project = "repository = ?2" if repository else "?2 IS NULL"
        self._is_ours = f"{project} AND NOT is_withdrawn AND kind != 'fork' AND at_ms >= {since_ms}"
        # Only these entries, as numbers with commas between.
        self._among: str | None = None

    def best(self, query: str, period_ms: tuple[int, int] | None, count: int) -> list[Hit]:
        """The best matches of an FTS5 query: `count` of what was said, and as many actions."""
        spoken: list[Hit] = []
        actions: list[Hit] = []
        repeats: Counter[tuple[str, str]] = Counter()
        for hit in self._matches(query, period_ms, by_score=True):
            repeats[hit.kind, hit.start] += 1
            if repeats[hit.kind, hit.start] <= _MAX_REPEATS:
                (actions if hit.kind in store.ACTION_KINDS else spoken).append(hit)
            if len(spoken) == count or len(repeats) > _MAX_DISTINCT_READ:
                break
        centres = spoken[:_MAX_CENTRES] if self._among is None else []
        return (
            spoken + actions[:count] + [each for hit in centres for each in self._words_near(hit)]
        )

    def _words_near(self, hit: Hit) -> Iterator[Hit]:
        """They may match too weakly to be among the best, and yet hold the answer."""
        for side, order in (("<", LAST_FIRST), (">", IN_ORDER)):
            query = f"SELECT {_HIT_COLUMNS} FROM {_USERS} AND {POSITION} {side} ? AND at_ms >= ?"
            place = hit.repository, hit.session_id, hit.position, self._since_ms
            rows = self.tx.run(f"{query} ORDER BY {order} LIMIT {_MAX_NEAR}", *place).fetchall()
            yield from filter(self._is_kept, starmap(Hit, rows))

    def has(self, query: str) -> bool:
        return any(self._matches(query))

    def _matches(
        self, query: str, period_ms: tuple[int, int] | None = None, *, by_score: bool = False
    ) -> Iterator[Hit]:
        """The best first, or else the newest."""
        score, order = ("-bm25(journal_words)", "score") if by_score else ("0", "rowid")
        # Narrowing first spares the scoring of the rest. The `+` keeps FTS5 from seeking each.
        narrow = "" if self._among is None else f" AND +rowid IN ({self._among})"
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
        if self._among is not None:
            which = f"number IN ({self._among}) AND kind IN ('prompt', 'edit')"
        query = f"SELECT {_HIT_COLUMNS} {self._within(period_ms)} AND {which} ORDER BY {LAST_FIRST}"
        return list(islice(self._hits(query), limit))

    def _within(self, period_ms: tuple[int, int] | None) -> str:
        start, end = period_ms or (self._since_ms, END_OF_TIME_MS)
        between = f"{POSITION} BETWEEN {start} AND {end}"
        return f"FROM journal_entries WHERE {self._is_ours} AND {between}"

    def _is_kept(self, entry: Entry | Hit) -> bool:
        bounds = self._bounds_of(entry.repository)
        return bool(entry.pinned) or not bounds.has_expired(entry.kind, entry.at_ms, self._now_s)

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

    def _turn_of(self, hit: Hit) -> tuple[str, str, int, int]:
        """The arguments of `_IN_TURN`."""
        query = f"SELECT {POSITION} FROM {_PROMPTS} AND {POSITION} %s ? ORDER BY %s LIMIT 1"
        place = hit.repository, hit.session_id, hit.position
        start = self.tx.value(query % ("<=", LAST_FIRST), *place) or 0
        return *place[:2], start, self.tx.value(query % (">", IN_ORDER), *place) or END_OF_TIME_MS

    def in_turn(self, hit: Hit, kind: str, limit: int) -> list[Entry]:
        """The replies or the edits in a hit's turn, the latest first."""
        query = (
            "SELECT number FROM journal_entries INDEXED BY journal_agents_deeds"
            f" WHERE {store.IS_AGENTS} AND {_IN_TURN} AND kind = ? ORDER BY {LAST_FIRST} LIMIT ?"
        )
        numbers = self.tx.column(query, *self._turn_of(hit), kind, limit)
        return [store.numbered(self.tx, number) for number in numbers]

    def narrow_to_file(self, path: str) -> None:
        """Keep to the latest turns that edited a file, or any file in a folder."""
        edits = [
            hit
            for hit in self._matches(phrase(path))
            if hit.kind == "edit" and f"/{path}/" in f"/{hit.start}/"
        ]
        edits.sort(key=lambda hit: hit.at_ms)
        turns = {self._turn_of(hit) for hit in edits[-_MAX_TURNS_OF_A_FILE:]}
        query = f"SELECT number FROM journal_entries WHERE {_IN_TURN}"
        numbers = [number for turn in turns for number in self.tx.column(query, *turn)]
        self._among = ",".join(map(str, numbers + [hit.number for hit in edits]))

    def around(self, entry: Entry, limit: int) -> list[Entry]:
        """An entry among the talk before and after it, in order."""
        talk = f"{IN_SESSION} AND kind IN {store.SPOKEN_KINDS} AND NOT is_withdrawn AND {POSITION}"
        place = entry.repository, entry.session_id, entry.position, limit
        before = store.select(self.tx, f"{talk} < ? ORDER BY {LAST_FIRST} LIMIT ?", *place)
        after = store.select(self.tx, f"{talk} > ? ORDER BY {IN_ORDER} LIMIT ?", *place)
        before = before[: max((limit - 1) // 2, limit - 1 - len(after))]
        return list(filter(self._is_kept, [*before[::-1], entry, *after][:limit]))
