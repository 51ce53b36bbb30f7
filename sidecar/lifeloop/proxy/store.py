"""One caller's responses, kept in the chain family.

A response is two records. Its turn holds the items, and is what later requests are built from. Its
envelope holds the rest, such as usage, tools and instructions, which only a GET needs and which
would slow every follow-up if the turn held it.
"""

import hashlib
from contextlib import suppress

import msgspec
from msgspec import Raw, Struct
from starlette.datastructures import Headers

from lifeloop.client import AsyncClient
from lifeloop.proxy.errors import response_not_found
from lifeloop_protocol import chain
from lifeloop_protocol.errors import NotFound, PreviousResponseNotFound

# A JSON object whose values are left as they came, so that no number is rounded on its way through.
Fields = dict[str, Raw]

_KEY_HEADERS = ("authorization", "api-key", "x-api-key")


def raw(value: object) -> Raw:
    return Raw(msgspec.json.encode(value))


class _Envelope(Struct, tag="lifeloop:envelope"):
    """The one item of an envelope's record. An item reference to the response's id finds it."""

    id: str
    record_id: str
    response: Fields


class Store:
    """What the key in a request's headers may see. Only the key's hash leaves this class."""

    def __init__(self, sidecar: AsyncClient, headers: Headers) -> None:
        self.sidecar = sidecar
        values = (value for name in _KEY_HEADERS for value in headers.getlist(name))
        keys = "\n".join(dict.fromkeys(map(_without_scheme, values)))
        self.scope = chain.Scope(principal_id=hashlib.sha256(keys.encode()).hexdigest())
        self._envelopes = chain.Scope(principal_id=self.scope.principal_id, session_id="envelopes")

    async def keep_envelope(self, response_id: str, response: Fields) -> None:
        scope = self._envelopes
        record_id = (await self.sidecar.call(chain.RESERVE, chain.Reserve(scope=scope))).response_id
        rest = {name: value for name, value in response.items() if name != "output"}
        item = raw(_Envelope(response_id, record_id, rest))
        record = chain.CommitResponse(scope=scope, response_id=record_id, output_items=[item])
        try:
            await self.sidecar.call(chain.COMMIT, record)
        except Exception:
            reservation = chain.ReleaseResponse(scope=scope, response_id=record_id)
            await self.sidecar.call(chain.RELEASE, reservation)
            raise

    async def response(self, response_id: str) -> Fields:
        """A stored response. Without its envelope, it has only what the turn can tell."""
        turn = await self._turn(response_id)
        envelope = await self._envelope(response_id)
        known = {
            "id": raw(response_id),
            "object": raw("response"),
            "status": raw(turn.status),
            "model": raw(turn.lineage.model),
            "previous_response_id": raw(turn.previous_response_id),
        }
        return (envelope.response if envelope else known) | {"output": raw(turn.output_items)}

    async def input_items(self, response_id: str) -> list[Raw]:
        """All that the model was given for a response, oldest first."""
        turn = await self._turn(response_id)
        try:
            whole = chain.Materialize(scope=self.scope, response_id=response_id)
            items = (await self.sidecar.call(chain.MATERIALIZE, whole)).items
        except PreviousResponseNotFound:  # An earlier turn was deleted.
            return turn.input_items
        return items[: len(items) - len(turn.output_items)]

    async def delete(self, response_id: str) -> None:
        await self._turn(response_id)
        # The envelope first: if we stop halfway, the turn is still there to be deleted again.
        if envelope := await self._envelope(response_id):
            record = chain.DeleteResponse(scope=self._envelopes, response_id=envelope.record_id)
            await self.sidecar.call(chain.DELETE, record)
        turn = chain.DeleteResponse(scope=self.scope, response_id=response_id)
        await self.sidecar.call(chain.DELETE, turn)

    async def _turn(self, response_id: str) -> chain.ResponseRecord:
        try:
            wanted = chain.GetResponse(scope=self.scope, response_id=response_id)
            return await self.sidecar.call(chain.GET, wanted)
        except PreviousResponseNotFound:
            raise response_not_found(response_id) from None

    async def _envelope(self, response_id: str) -> _Envelope | None:
        reference = {"input": raw([{"type": "item_reference", "id": response_id}])}
        with suppress(NotFound):
            lookup = chain.Resolve(scope=self._envelopes, request=reference)
            [item] = (await self.sidecar.call(chain.RESOLVE, lookup)).input_items
            return msgspec.json.decode(item, type=_Envelope)
        return None


def _without_scheme(credentials: str) -> str:
    scheme, _, key = credentials.partition(" ")
    return key.strip() if scheme.lower() == "bearer" else credentials
