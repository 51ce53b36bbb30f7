"""List and purge, with which the store's owner sees and frees what it holds, across all scopes.

Both read every record, since an index for them would slow every turn. Neither sees memory.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from lifeloop.chain.placement import Stores, scope_key
from lifeloop.chain.store.queries import LOCK, Table
from lifeloop.chain.store.records import NEVER, Record
from lifeloop.core.context import Context
from lifeloop_protocol import chain as wire
from lifeloop_protocol.errors import InvalidParams, StorageFailure

_PREVIEW_CHARS = 60
# How much of a scope's key is shown, so that it fits on one line of a terminal's table.
_SHORT_KEY_CHARS = 16
# Turns wait to be stored while one batch is purged.
_PURGE_BATCH = 32
_BRANCH = """
WITH RECURSIVE branch (id) AS (
    SELECT response_id FROM chain_records WHERE response_id = ?
    UNION SELECT response_id FROM branch JOIN chain_records ON parent_id = id)
SELECT id FROM branch
"""

T = TypeVar("T")
# An entry's place in a list: the larger number first, and then by name.
_Place = tuple[int, str]


def _chosen_scope(request: wire.ListStored | wire.PurgeTurns) -> str:
    """The chosen scope's key, whole or short. Empty if none is chosen."""
    if request.scope is None:
        return request.scope_key or ""
    if request.scope_key or not scope_key(request.scope):
        raise InvalidParams("Give either scope_key, or a scope that is not blank", field="scope")
    return scope_key(request.scope)


class _Totals(Struct):
    """One scope's turns, added up."""

    turns: int = 0
    size: int = 0
    latest: Record | None = None


def list_stored(context: Context, request: wire.ListStored) -> wire.Inventory:
    """The scopes, largest first; or one scope and its turns, newest first."""
    chosen = _chosen_scope(request)
    totals: dict[str, _Totals] = defaultdict(_Totals)

    def turns(table: Table) -> Iterator[tuple[_Place, Record]]:
        """Each turn, which is added to its scope's totals as it passes."""
        shared = "SELECT scope, size FROM chain_pieces WHERE scope LIKE ?"
        for scope, size in table.tx.stream(shared, f"{chosen}%"):
            totals[scope].size += size
        for record in table.records(chosen):
            context.progress("read")
            if record.is_committed:
                total = totals[record.scope]
                total.turns += 1
                total.size += record.size
                total.latest = max(total.latest or record, record, key=_recency)
                yield (record.stored_at or 0, record.response_id), record

    with context.shared(Stores).persistent.read() as tx:
        table = Table(tx)
        records, cursor = _page(turns(table), request)
        scopes = list(totals)
        if not chosen:
            records = []
            scopes, cursor = _page((((totals[key].size, key), key) for key in scopes), request)
        record_count, size = table.usage()
        return wire.Inventory(
            records=record_count,
            max_records=context.limits.chain_max_records,
            size_bytes=size,
            max_bytes=context.limits.chain_max_bytes,
            scopes=[_listed_scope(table, key, totals[key]) for key in scopes],
            turns=[_listed_turn(table, record) for record in records],
            next_cursor=cursor,
        )


def _recency(record: Record) -> tuple[int, int]:
    return record.stored_at or 0, record.depth


def _page(
    entries: Iterable[tuple[_Place, T]], request: wire.ListStored
) -> tuple[list[T], str | None]:
    """The entries that follow the request's cursor, and the next cursor if more are left."""
    number, _, name = (request.cursor or f"{NEVER + 1}/").partition("/")
    if not (number.isdecimal() and len(number) < 20):
        raise InvalidParams("That is no cursor of this list", field="cursor")
    start = (int(number), name)
    following = (entry for entry in entries if entry[0] < start)
    page = heapq.nlargest(request.limit + 1, following, key=lambda entry: entry[0])
    cursor = "{}/{}".format(*page[-2][0]) if len(page) > request.limit else None
    return [entry for _, entry in page[: request.limit]], cursor


def _listed_scope(table: Table, key: str, total: _Totals) -> wire.ListedScope:
    latest = _listed_turn(table, total.latest) if total.latest else None
    return wire.ListedScope(
        scope_key=key[:_SHORT_KEY_CHARS],
        turns=total.turns,
        size_bytes=total.size,
        latest_epoch_s=latest.stored_epoch_s if latest else None,
        preview=latest.preview if latest else "",
    )


def _listed_turn(table: Table, record: Record) -> wire.ListedTurn:
    return wire.ListedTurn(
        response_id=record.response_id,
        chain_depth=record.depth,
        size_bytes=record.whole_size,
        stored_epoch_s=None if record.stored_at is None else record.stored_at / 1000,
        is_expired=record.expires_at <= table.now,
        preview=_preview(table, record),
    )


def _preview(table: Table, record: Record) -> str:
    """How the turn's last words from the user begin, or else any words that it has."""
    items: list[Any] = []
    with suppress(StorageFailure, msgspec.DecodeError):  # A damaged turn is listed all the same.
        [turn] = table.turn_items(record)
        items = [msgspec.json.decode(raw) for raw in reversed(turn.inputs + turn.outputs)]
    items.sort(key=lambda item: item.get("role") != "user")
    text = next(filter(None, (_text_of(item.get("content")) for item in items)), "")
    return " ".join(text.split(maxsplit=_PREVIEW_CHARS))[:_PREVIEW_CHARS]


def _text_of(content: object) -> str:
    match content:
        case str(text) | {"text": str(text)}:
            return text
        case list(parts):
            return next(filter(None, map(_text_of, parts)), "")
    return ""


def purge(context: Context, request: wire.PurgeTurns) -> wire.PurgedTurns:
    """Erase the chosen turns and the expired ones, and give their space back to the disk."""
    database = context.shared(Stores).persistent
    with database.read() as tx:
        doomed, kept = _plan(Table(tx), request)
    if request.dry_run:
        return wire.PurgedTurns(purged=len(doomed), kept=kept, freed_bytes=None)
    purged = freed = 0
    for start in range(0, len(doomed), _PURGE_BATCH):
        with database.write(LOCK) as tx:
            table = Table(tx)
            for response_id in doomed[start : start + _PURGE_BATCH]:
                if table.has_child(response_id):  # It was continued since the plan was made.
                    kept += 1
                else:
                    freed += table.remove(response_id)
                    purged += 1
        context.share_done(min((start + _PURGE_BATCH) / len(doomed), 1))
    database.scrub()  # Even if nothing was found, which finishes a call that was cut short.
    return wire.PurgedTurns(purged=purged, kept=kept, freed_bytes=freed)


def _plan(table: Table, request: wire.PurgeTurns) -> tuple[list[str], int]:
    """The ids to erase, children first, and how many more a turn that stays is built on."""
    scope = _chosen_scope(request)
    branch = set(table.tx.column(_BRANCH, request.response_id))
    age_s = request.older_than_s
    has_choice = request.all or scope or request.response_id or age_s is not None

    def is_chosen(record: Record) -> bool:
        is_expired = record.expires_at <= table.now
        if is_expired and not table.live_or_held(record.scope, record.response_id):
            return True
        if not (has_choice and record.is_committed):
            return False
        if request.response_id and record.response_id not in branch:
            return False
        return age_s is None or (record.stored_at or NEVER) <= table.now - age_s * 1000

    doomed = []
    kept = 0
    needed: set[str | None] = set()
    for record in table.records(scope, children_first=True):
        if not is_chosen(record):
            needed.add(record.parent_id)
        elif record.response_id in needed:
            needed.add(record.parent_id)
            kept += 1
        else:
            doomed.append(record.response_id)
        needed.discard(record.response_id)
    return doomed, kept
