"""One caller's responses, kept in the chain family."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress

import msgspec
from msgspec import Raw, Struct
from starlette.datastructures import Headers

from lifeloop.client import AsyncClient
from lifeloop.proxy.errors import ApiError
from lifeloop_protocol import chain
from lifeloop_protocol.errors import NotFound, PreviousResponseNotFound

# A JSON object whose values are left as they came, so that no number is rounded on its way through.
Fields = dict[str, Raw]

_KEY_HEADERS = ("authorization", "api-key", "x-api-key")


def raw(value: object) -> Raw:
    return Raw(msgspec.json.encode(value))


class _Envelope(Struct, tag="lifeloop:envelope"):
    """How 0.2.0 kept a response's usage and settings: as the one item of a second record.

    An item reference to the response's id finds it.
    """

    id: str
    record_id: str
    response: Fields


def scope_of(headers: Headers, principal: str) -> chain.Scope:
    """Whose turns a request may see. Of a key or a name, only the hash leaves this function."""
    if principal == "shared":
        return chain.Scope(principal_id="shared")
    if principal == "key":
        values = (value for name in _KEY_HEADERS for value in headers.getlist(name))
        return chain.Scope(principal_id=_hashed(map(_without_scheme, values)))
    name = principal.removeprefix("header:")
    if not headers.get(name):
        raise ApiError(401, "missing_principal", f"This proxy needs the header {name}.")
    # The prefix keeps it apart from a key that is spelled alike.
    return chain.Scope(principal_id=f"header:{_hashed(headers.getlist(name))}")


def _hashed(values: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(dict.fromkeys(values)).encode()).hexdigest()


class Store:
    """The stored responses of one scope."""

    def __init__(self, sidecar: AsyncClient, scope: chain.Scope) -> None:
        self.sidecar = sidecar
        self.scope = scope
        self._envelopes = chain.Scope(principal_id=scope.principal_id, session_id="envelopes")

    async def response(self, response_id: str) -> Fields:
        """A stored response. If its other fields were not kept, it has what the turn can tell."""
        turn = await self._turn(response_id)
        fields = turn.response_fields
        if fields is None and (envelope := await self._envelope(response_id)):
            fields = envelope.response
        known = {
            "id": raw(response_id),
            "object": raw("response"),
            "status": raw(turn.status),
            "model": raw(turn.lineage.model),
            "previous_response_id": raw(turn.previous_response_id),
        }
        return (fields or known) | {"output": raw(turn.output_items)}

    async def input_items(self, response_id: str) -> list[Raw]:
        """The whole conversation that led to a response, oldest first."""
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
            raise ApiError(404, None, f"Response with id '{response_id}' not found.") from None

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
