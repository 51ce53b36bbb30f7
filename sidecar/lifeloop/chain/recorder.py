"""Records streams, each in memory until it ends.

Invariants: a problem with storing is reported and never raised, since the caller's stream must go
on; and a recorder gives up only a reservation, never a stored turn.
"""

import threading
from contextlib import suppress

from msgspec import Raw
from msgspec.structs import replace

from lifeloop.chain import handlers as records
from lifeloop.chain.placement import Stores, scope_key
from lifeloop.chain.queries import Table
from lifeloop.chain.stream import Stream
from lifeloop.core.context import Context
from lifeloop.core.failures import describe
from lifeloop_protocol import chain as wire
from lifeloop_protocol import errors
from lifeloop_protocol.limits import MIB

MAX_OPEN = 10_000
MAX_OPEN_BYTES = 256 * MIB
MAX_ENDED_REMEMBERED = 10_000

_RECORDING, _STORED = wire.Recording(state="recording"), wire.Recording(state="stored")
Key = tuple[str, str]


class _Recorder:
    def __init__(self, request: wire.RecordEvents, inputs: list[Raw]) -> None:
        fields = {name: getattr(request, name) for name in wire.TurnFields.__struct_fields__}
        # Copies, so that the request's frame can be freed.
        self.turn = wire.CommitResponse(**fields, input_items=[item.copy() for item in inputs])
        self.input_bytes = sum(map(len, inputs))
        self.stream = Stream()
        # Learned from the reservation, once that could be read.
        self.policy: wire.Policy | None = None
        self.accounted_bytes = 0


class _Recorders:
    def __init__(self, context: Context) -> None:
        self._lock = threading.Lock()
        self._open_bytes = 0
        self.open: dict[Key, _Recorder] = {}  # The longest idle first.
        self.ended: dict[Key, wire.Recording] = {}

    def keep(self, key: Key, recorder: _Recorder) -> None:
        with self._lock:
            self._drop(key)
            recorder.accounted_bytes = recorder.input_bytes + recorder.stream.held_bytes
            self._open_bytes += recorder.accounted_bytes
            self.open[key] = recorder
            while len(self.open) > MAX_OPEN or self._open_bytes > MAX_OPEN_BYTES:
                full = errors.StorageLimitExceeded(
                    "Too many streams are open", limit="max_open_streams"
                )
                self._end(next(iter(self.open)), _released(full))

    def end(self, key: Key, outcome: wire.Recording) -> wire.Recording:
        with self._lock:
            self._end(key, outcome)
        return outcome

    def _end(self, key: Key, outcome: wire.Recording) -> None:
        self._drop(key)
        self.ended[key] = outcome
        if len(self.ended) > MAX_ENDED_REMEMBERED:
            del self.ended[next(iter(self.ended))]

    def _drop(self, key: Key) -> None:
        if recorder := self.open.pop(key, None):
            self._open_bytes -= recorder.accounted_bytes


def _released(error: errors.LifeloopError | None = None) -> wire.Recording:
    return wire.Recording(state="released", storage_error=error.envelope if error else None)


def _key(request: wire.RecordEvents | wire.ReleaseResponse) -> Key:
    return scope_key(request.scope), request.response_id[:600]


def record(context: Context, request: wire.RecordEvents) -> wire.Recording:
    recorders, key = context.shared(_Recorders), _key(request)
    if outcome := recorders.ended.get(key):
        return outcome
    recorder = recorders.open.get(key) or _Recorder(request, request.input_items or [])
    is_described = key in recorders.open or request.input_items is not None
    for event in request.events:
        if recorder.stream.status is None:
            recorder.stream.feed(event)
    try:
        if recorder.policy is None and _is_stored(context, recorder):
            return recorders.end(key, _STORED)
        if not is_described:
            reason = "The first call needs input_items. After a restart, send the stream again"
            raise errors.RecordNotReady(reason)
        if _advance(context, recorder, finalize=request.finalize):
            return recorders.end(key, _STORED)
        outcome = _RECORDING
    except (errors.StorageFailure, OSError) as error:
        # Kept, so that any later call tries again.
        failure = errors.StorageFailure(describe(error)) if isinstance(error, OSError) else error
        outcome = replace(_RECORDING, storage_error=failure.envelope)
    except errors.RecordNotReady as misuse:
        # The reservation stays, so the caller can still send the whole stream, or commit.
        return replace(_RECORDING, storage_error=misuse.envelope)
    except errors.LifeloopError as refusal:
        _give_up(context, request)
        return recorders.end(key, _released(refusal))
    if is_described:
        recorders.keep(key, recorder)
    return outcome


def _is_stored(context: Context, recorder: _Recorder) -> bool:
    stores, turn = context.shared(Stores), recorder.turn
    key = stores.checked(turn.scope, turn.response_id)
    with stores.holding(key, turn.response_id).read() as tx:
        found = Table(tx).live(key, turn.response_id)
    if found is None:
        raise errors.PreviousResponseNotFound
    recorder.policy = found.head.policy
    return bool(found.depth)


def _advance(context: Context, recorder: _Recorder, *, finalize: bool) -> bool:
    """True once the turn is stored."""
    stream, own_cap = recorder.stream, recorder.policy.max_record_bytes if recorder.policy else 0
    for limit, most, size in (
        ("max_record_bytes", own_cap, stream.output_bytes),
        ("chain_max_record_bytes", context.limits.chain_max_record_bytes, stream.held_bytes),
    ):
        if most and recorder.input_bytes + size > most:
            raise errors.StorageLimitExceeded("The stream overflowed", limit=limit, max=most)
    if finalize:
        stream.status = stream.status or "incomplete"
    if stream.status is None:
        if not context.long_lived:
            reason = "A one-shot command remembers nothing: give it the whole stream, or finalize"
            raise errors.RecordNotReady(reason)
        return False
    ending = {"status": stream.status, "incomplete_reason": stream.incomplete_reason}
    records.commit(context, replace(recorder.turn, output_items=stream.items(), **ending))
    return True


def _give_up(context: Context, request: wire.RecordEvents | wire.ReleaseResponse) -> bool:
    """True if the turn is stored after all. A reservation that cannot be removed will expire."""
    with suppress(errors.LifeloopError, OSError):
        return records.remove(context, request.scope, request.response_id, only_reserved=True)
    return False


def release(context: Context, request: wire.ReleaseResponse) -> wire.Recording:
    recorders, key = context.shared(_Recorders), _key(request)
    if outcome := recorders.ended.get(key):
        return outcome
    return recorders.end(key, _STORED if _give_up(context, request) else _released())
