"""Records streams, each in memory until it ends.

Invariants: a problem with storing is reported and never raised, since the caller's stream must go
on; and a recorder gives up only a reservation, never a stored turn.
"""

import threading
from contextlib import suppress
from typing import NamedTuple

from msgspec import Raw
from msgspec.structs import replace

from lifeloop.chain import handlers
from lifeloop.chain.placement import Stores, scope_key
from lifeloop.chain.queries import Record, Table
from lifeloop.chain.stream import Stream
from lifeloop.core.context import Context
from lifeloop.core.failures import describe
from lifeloop.responses import TooMany
from lifeloop_protocol import chain as wire
from lifeloop_protocol import errors
from lifeloop_protocol.limits import MIB

MAX_OPEN = 10_000
MAX_OPEN_BYTES = 256 * MIB
MAX_ENDED_REMEMBERED = 10_000

# Longer than any valid id, so that cutting here bounds memory and confuses no two real streams.
_MAX_ID_CHARS = 600

_RECORDING = wire.Recording(state="recording")
_STORED = wire.Recording(state="stored")


class _StreamId(NamedTuple):
    scope_key: str
    response_id: str


class _Recorder:
    """One open stream, and the turn that will be committed when it ends."""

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
    """A connection's open streams, and the outcomes of those that ended lately."""

    def __init__(self, context: Context) -> None:
        self._lock = threading.Lock()
        self._open_bytes = 0
        self.open: dict[_StreamId, _Recorder] = {}  # The longest idle first.
        self.ended: dict[_StreamId, wire.Recording] = {}

    def keep(self, stream_id: _StreamId, recorder: _Recorder) -> None:
        """Hold a stream for its next call. If too much is held, the longest idle are given up."""
        with self._lock:
            self._drop(stream_id)
            recorder.accounted_bytes = recorder.input_bytes + recorder.stream.held_bytes
            self._open_bytes += recorder.accounted_bytes
            self.open[stream_id] = recorder
            while len(self.open) > MAX_OPEN or self._open_bytes > MAX_OPEN_BYTES:
                full = errors.StorageLimitExceeded(
                    "Too many streams are open", limit="max_open_streams"
                )
                self._end(next(iter(self.open)), _released(full))

    def end(self, stream_id: _StreamId, outcome: wire.Recording) -> wire.Recording:
        """Forget a stream, and remember its outcome as the answer to any later call."""
        with self._lock:
            self._end(stream_id, outcome)
        return outcome

    def _end(self, stream_id: _StreamId, outcome: wire.Recording) -> None:
        self._drop(stream_id)
        self.ended[stream_id] = outcome
        if len(self.ended) > MAX_ENDED_REMEMBERED:
            del self.ended[next(iter(self.ended))]

    def _drop(self, stream_id: _StreamId) -> None:
        if recorder := self.open.pop(stream_id, None):
            self._open_bytes -= recorder.accounted_bytes


def _released(error: errors.LifeloopError | None = None) -> wire.Recording:
    return wire.Recording(state="released", storage_error=error.envelope if error else None)


def _stream_id(request: wire.RecordEvents | wire.ReleaseResponse) -> _StreamId:
    return _StreamId(scope_key(request.scope), request.response_id[:_MAX_ID_CHARS])


def record(context: Context, request: wire.RecordEvents) -> wire.Recording:
    """Take a stream's next events, and store the turn once they end it."""
    recorders = context.shared(_Recorders)
    stream_id = _stream_id(request)
    if outcome := recorders.ended.get(stream_id):
        return outcome
    recorder = recorders.open.get(stream_id) or _Recorder(request, request.input_items or [])
    input_is_known = stream_id in recorders.open or request.input_items is not None
    try:
        _feed(recorder.stream, request.events)
        if recorder.policy is None:
            reserved = _live_record(context, recorder.turn)
            recorder.policy = reserved.details.policy
            if reserved.is_committed:
                return recorders.end(stream_id, _STORED)
        if not input_is_known:
            reason = "The first call needs input_items. After a restart, send the stream again"
            raise errors.RecordNotReady(reason)
        if _commit_if_ended(context, recorder, finalize=request.finalize):
            return recorders.end(stream_id, _STORED)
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
        return recorders.end(stream_id, _released(refusal))
    if input_is_known:
        recorders.keep(stream_id, recorder)
    return outcome


def _feed(stream: Stream, events: list[Raw]) -> None:
    try:
        for event in events:
            if stream.status is None:
                stream.feed(event)
    except TooMany as error:
        raise errors.StorageLimitExceeded(f"The stream has {error}", limit="max_items") from None


def _live_record(context: Context, turn: wire.CommitResponse) -> Record:
    """The turn's reservation, or the turn itself if it is stored already."""
    stores = context.shared(Stores)
    key = stores.checked_key(turn.scope, turn.response_id)
    with stores.holding(key, turn.response_id).read() as tx:
        found = Table(tx).live(key, turn.response_id)
    if found is None:
        raise errors.PreviousResponseNotFound
    return found


def _check_overflow(limit: str, most: int | None, size: int) -> None:
    if most and size > most:
        raise errors.StorageLimitExceeded("The stream overflowed", limit=limit, max=most)


def _commit_if_ended(context: Context, recorder: _Recorder, *, finalize: bool) -> bool:
    """Store the turn if its stream has ended, or `finalize` ends it. True once it is stored."""
    stream = recorder.stream
    if recorder.policy:
        turn_bytes = recorder.input_bytes + stream.output_bytes
        _check_overflow("max_record_bytes", recorder.policy.max_record_bytes, turn_bytes)
    held_bytes = recorder.input_bytes + stream.held_bytes
    _check_overflow("chain_max_record_bytes", context.limits.chain_max_record_bytes, held_bytes)
    if finalize and stream.status is None:
        stream.status = "incomplete"
    if stream.status is None:
        if not context.long_lived:
            reason = "A one-shot command remembers nothing: give it the whole stream, or finalize"
            raise errors.RecordNotReady(reason)
        return False
    turn = replace(
        recorder.turn,
        output_items=stream.output(),
        status=stream.status,
        incomplete_reason=stream.incomplete_reason,
    )
    handlers.commit(context, turn)
    return True


def _give_up(context: Context, request: wire.RecordEvents | wire.ReleaseResponse) -> bool:
    """Remove a stream's reservation. True if the turn is stored after all.

    A reservation that cannot be removed will expire.
    """
    with suppress(errors.LifeloopError, OSError):
        return handlers.remove(context, request.scope, request.response_id, only_reserved=True)
    return False


def release(context: Context, request: wire.ReleaseResponse) -> wire.Recording:
    """Abandon a stream and its reservation. A turn that is stored already stays."""
    recorders = context.shared(_Recorders)
    stream_id = _stream_id(request)
    if outcome := recorders.ended.get(stream_id):
        return outcome
    return recorders.end(stream_id, _STORED if _give_up(context, request) else _released())
