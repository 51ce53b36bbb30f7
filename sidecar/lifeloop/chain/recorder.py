"""Records streams, each in memory until it ends.

Invariants: a problem with storing is reported and never raised, since the caller's stream must go
on; and a recorder gives up only a reservation, never a stored turn.
"""

import threading
from contextlib import suppress

from msgspec import Raw
from msgspec.structs import replace

from lifeloop.chain import handlers
from lifeloop.chain.placement import Stores, scope_key
from lifeloop.chain.stream import Stream
from lifeloop.core.context import Context
from lifeloop.core.failures import as_lifeloop_error
from lifeloop_protocol import chain as wire
from lifeloop_protocol import errors
from lifeloop_protocol.limits import MIB

_MAX_OPEN = 10_000
_MAX_OPEN_BYTES = 256 * MIB
_MAX_ENDED_REMEMBERED = 10_000

# Longer than any valid id, so that cutting here bounds memory and confuses no two real streams.
_MAX_ID_CHARS = 600

_RECORDING = wire.Recording(state="recording")
_STORED = wire.Recording(state="stored")
_RELEASED = wire.Recording(state="released")


class _Recorder:
    """One open stream, and the turn that will be committed when it ends."""

    def __init__(self, request: wire.RecordEvents) -> None:
        fields = {name: getattr(request, name) for name in wire.TurnFields.__struct_fields__}
        # Copies, so that the request's frame can be freed.
        inputs = [item.copy() for item in request.input_items or []]
        self._turn = wire.CommitResponse(**fields, input_items=inputs)
        self._input_bytes = sum(map(len, inputs))
        self._stream = Stream()
        # Learned from the reservation, once that could be read.
        self._policy: wire.Policy | None = None
        self.knows_input = request.input_items is not None

    @property
    def held_bytes(self) -> int:
        return self._input_bytes + self._stream.held_bytes

    def take(self, context: Context, events: list[Raw], *, finalize: bool) -> bool:
        """Store the turn if these events end its stream, or `finalize` does. True once stored."""
        stream, turn = self._stream, self._turn
        for event in events:
            if stream.status is None:
                stream.feed(event)
        if self._policy is None:
            stores = context.shared(Stores)
            key = stores.checked_key(turn.scope, turn.response_id)
            if not (reserved := stores.live(key, turn.response_id)):
                raise errors.PreviousResponseNotFound
            if reserved.is_committed:
                return True
            self._policy = reserved.head.policy
        if not self.knows_input:
            reason = "The first call needs input_items. After a restart, send the stream again"
            raise errors.RecordNotReady(reason)
        if 0 < (most := self._policy.max_record_bytes) < self._input_bytes + stream.output_bytes:
            reason = "The stream overflowed"
            raise errors.StorageLimitExceeded(reason, limit="max_record_bytes", max=most)
        handlers.check_size(context, self.held_bytes)
        if finalize:
            stream.status = stream.status or "incomplete"
        if stream.status:
            ending = {"status": stream.status, "incomplete_reason": stream.incomplete_reason}
            handlers.commit(context, replace(turn, output_items=stream.output(), **ending))
        elif not context.long_lived:
            reason = "A one-shot command remembers nothing: give it the whole stream, or finalize"
            raise errors.RecordNotReady(reason)
        return bool(stream.status)


class _Recorders:
    """A connection's open streams, and the outcomes of those that ended lately, by `_stream_id`."""

    def __init__(self, context: Context) -> None:
        self._lock = threading.RLock()
        self._sizes: dict[str, int] = {}
        self._total_size = 0
        self.open: dict[str, _Recorder] = {}  # The longest idle first.
        self.ended: dict[str, wire.Recording] = {}

    def keep(self, stream_id: str, recorder: _Recorder) -> None:
        """Hold a stream for its next call. If too much is held, the longest idle are given up."""
        with self._lock:
            self._drop(stream_id)
            self.open[stream_id], self._sizes[stream_id] = recorder, recorder.held_bytes
            self._total_size += recorder.held_bytes
            while len(self.open) > _MAX_OPEN or self._total_size > _MAX_OPEN_BYTES:
                reason = "Too many streams are open"
                full = errors.StorageLimitExceeded(reason, limit="max_open_streams")
                self.end(next(iter(self.open)), replace(_RELEASED, storage_error=full.envelope))

    def end(self, stream_id: str, outcome: wire.Recording) -> wire.Recording:
        """Forget a stream, and remember its outcome as the answer to any later call."""
        with self._lock:
            self._drop(stream_id)
            self.ended[stream_id] = outcome
            if len(self.ended) > _MAX_ENDED_REMEMBERED:
                del self.ended[next(iter(self.ended))]
        return outcome

    def _drop(self, stream_id: str) -> None:
        self.open.pop(stream_id, None)
        self._total_size -= self._sizes.pop(stream_id, 0)


def _stream_id(request: wire.RecordEvents | wire.ReleaseResponse) -> str:
    return f"{scope_key(request.scope)}/{request.response_id[:_MAX_ID_CHARS]}"


def record(context: Context, request: wire.RecordEvents) -> wire.Recording:
    """Take a stream's next events, and store the turn once they end it."""
    recorders, stream_id = context.shared(_Recorders), _stream_id(request)
    if outcome := recorders.ended.get(stream_id):
        return outcome
    recorder = recorders.open.get(stream_id) or _Recorder(request)
    try:
        if recorder.take(context, request.events, finalize=request.finalize):
            return recorders.end(stream_id, _STORED)
        outcome = _RECORDING
    except (errors.StorageFailure, OSError) as error:
        # Kept, so that any later call tries again.
        outcome = replace(_RECORDING, storage_error=as_lifeloop_error(error).envelope)
    except errors.RecordNotReady as misuse:
        # The reservation stays, so the caller can still send the whole stream, or commit.
        return replace(_RECORDING, storage_error=misuse.envelope)
    except errors.LifeloopError as refusal:
        _give_up(context, request)
        return recorders.end(stream_id, replace(_RELEASED, storage_error=refusal.envelope))
    if recorder.knows_input:
        recorders.keep(stream_id, recorder)
    return outcome


def _give_up(context: Context, request: wire.RecordEvents | wire.ReleaseResponse) -> bool:
    """Remove a stream's reservation. True if the turn is stored after all.

    A reservation that cannot be removed will expire.
    """
    with suppress(errors.LifeloopError, OSError):
        return handlers.remove(context, request.scope, request.response_id, only_reserved=True)
    return False


def release(context: Context, request: wire.ReleaseResponse) -> wire.Recording:
    """Abandon a stream and its reservation. A turn that is stored already stays."""
    recorders, stream_id = context.shared(_Recorders), _stream_id(request)
    if outcome := recorders.ended.get(stream_id):
        return outcome
    return recorders.end(stream_id, _STORED if _give_up(context, request) else _RELEASED)
