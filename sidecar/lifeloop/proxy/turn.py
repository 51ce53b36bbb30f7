"""One response in the making: its id is reserved, and then it is either stored or released.

Invariant: `finish` returns only when the turn is on disk, unless the client asked for no storing.
A write to the store is never cancelled halfway, so we always know whether an id is held.
"""

import logging
import secrets
from codecs import BOM_UTF8
from contextlib import suppress

import anyio
import msgspec
from msgspec import Raw, Struct
from starlette.requests import Request

from lifeloop.proxy.errors import EXPECTED, ApiError, bad_backend, previous_not_found, unsupported
from lifeloop.proxy.store import Fields, Store, raw
from lifeloop_protocol import chain, errors
from lifeloop_protocol.errors import PreviousResponseNotFound
from lifeloop_protocol.limits import KIB

# Events wait here until they make this much, so that most streams cost one call to the sidecar.
BATCH_BYTES = 64 * KIB

_FAULTS_OF_THE_STORE = (
    errors.Locked,
    errors.RecordNotReady,
    errors.StorageFailure,
    errors.StorageLimitExceeded,
)
_log = logging.getLogger(__name__)


# A client's request for a response: read, checked, and made self-contained.


class Question(Struct):
    """The fields that the proxy acts on. The rest are the backend's business."""

    model: chain.Label | None = None
    previous_response_id: chain.Label | None = None
    stream: bool | None = None
    store: bool | None = None
    background: bool | None = None
    conversation: str | dict[str, Raw] | None = None


async def resolve(request: Request, store: Store) -> tuple[Question, chain.Resolved]:
    """What a request asks for, and its body with the history in place of the previous id."""
    if request.headers.get("content-encoding", "identity") != "identity":
        raise ApiError(415, "unsupported_encoding", "Send the body without compression.")
    body = request.state.body.removeprefix(BOM_UTF8)
    try:
        question = msgspec.json.decode(body.decode(), type=Question)
        fields = msgspec.json.decode(body, type=Fields)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ApiError(400, "invalid_json", f"The body is not a valid request: {error}") from None
    if question.background:
        message = "This proxy runs no response in the background. Leave background out, and stream."
        raise unsupported("background", message)
    if question.conversation:
        message = "This proxy keeps no conversation objects. Use previous_response_id."
        raise unsupported("conversation", message)
    try:
        asked = chain.Resolve(scope=store.scope, request=fields)
        return question, await store.sidecar.call(chain.RESOLVE, asked)
    except PreviousResponseNotFound:
        raise previous_not_found(question.previous_response_id) from None


class Turn:
    def __init__(self, store: Store, question: Question, resolved: chain.Resolved) -> None:
        self._store = store
        self._previous_id = resolved.previous_response_id
        self._lineage = chain.Lineage(model=question.model or resolved.lineage.model)
        # Copies, since each item would otherwise keep the whole history in memory.
        self._input_items = [item.copy() for item in resolved.input_items]
        self.input_bytes = sum(map(len, self._input_items))
        self.is_to_be_stored = question.store is not False
        self.id = f"resp_{secrets.token_urlsafe(16)}"  # Until `reserve` gives the store's own.
        self._is_reserved = False
        self._is_described = False
        self._batch: list[Raw] = []
        self._batch_bytes = self.input_bytes

    async def reserve(self) -> None:
        # As with OpenAI, a response that was cut by its token limit can be continued.
        wanted = chain.Reserve(scope=self._store.scope, policy=chain.Policy(allow_incomplete=True))
        with anyio.CancelScope(shield=True):
            self.id = (await self._store.sidecar.call(chain.RESERVE, wanted)).response_id
            self._is_reserved = True

    async def release(self) -> None:
        """Give the id up, unless the turn is stored. If the store cannot be told, it expires."""
        if self._is_reserved:
            self._is_reserved = False
            ours = chain.ReleaseResponse(scope=self._store.scope, response_id=self.id)
            with anyio.CancelScope(shield=True), suppress(*EXPECTED):
                await self._store.sidecar.call(chain.RELEASE, ours)

    def as_ours(self, response: Fields) -> Fields:
        """The backend's response, with our id and with what the client really asked for."""
        return response | {
            "id": raw(self.id),
            "previous_response_id": raw(self._previous_id),
            "store": raw(self.is_to_be_stored),
        }

    async def note(self, event: bytes) -> None:
        """Take in one of the stream's events, other than its last."""
        if self._is_reserved:
            self._batch.append(Raw(event))
            self._batch_bytes += len(event)
            if self._batch_bytes >= BATCH_BYTES:
                with anyio.CancelScope(shield=True), suppress(errors.RecordNotReady):
                    await self._record_batch()

    async def finish(self, ending: str, response: Fields) -> None:
        """Store the turn, given its last event's type and the response that the client will get."""
        if not self._is_reserved:
            return
        with anyio.CancelScope(shield=True):
            await self._record_ending(ending, response)
            self._is_reserved = False
            try:
                await self._store.keep_envelope(self.id, response)
            except EXPECTED as problem:
                # The conversation is safe, and that is not worth a second run of the model.
                _log.warning("%s is stored without its usage and settings: %s", self.id, problem)

    async def _record_ending(self, ending: str, response: Fields) -> None:
        last_event = raw({"type": ending, "response": response})
        self._batch.append(last_event)
        try:
            recording = await self._record_batch()
        except errors.RecordNotReady:
            # A new sidecar has none of the earlier events, but the last one repeats the output.
            if b"{" not in bytes(response.get("output", b"")):
                raise errors.StorageFailure("The sidecar ended during the stream") from None
            self._is_described, self._batch = False, [last_event]
            recording = await self._record_batch()
        if recording.state != "stored":
            raise self._why_not_stored(recording)

    async def _record_batch(self) -> chain.Recording:
        batch = chain.RecordEvents(
            scope=self._store.scope,
            response_id=self.id,
            previous_response_id=self._previous_id,
            lineage=self._lineage,
            # Only once, so that a restarted sidecar cannot take the stream's rest for the whole.
            input_items=None if self._is_described else self._input_items,
            events=self._batch,
        )
        self._is_described, self._batch, self._batch_bytes = True, [], 0
        recording = await self._store.sidecar.call(chain.RECORD, batch)
        if recording.storage_error:
            raise self._why_not_stored(recording)
        return recording

    def _why_not_stored(self, recording: chain.Recording) -> Exception:
        fields = dict(recording.storage_error or {})
        kind = errors.ERRORS.get(fields.pop("error", ""))
        if kind is errors.PreviousResponseNotFound and self._previous_id:
            return previous_not_found(self._previous_id)
        if kind and kind in _FAULTS_OF_THE_STORE:
            return kind(**fields)
        return bad_backend("gave a response that cannot be stored")
