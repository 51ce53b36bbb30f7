"""One response in the making: its id is reserved, and then it is either stored or released.

Invariants: a turn that is to be stored is on disk before its last event is sent. A write to the
store is never cancelled halfway, so we always know whether an id is held.
"""

import asyncio
import secrets
from collections import OrderedDict
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import suppress
from itertools import count

import anyio
import httpx
from starlette.requests import HTTPConnection

from lifeloop.client import AsyncClient
from lifeloop.proxy.errors import EXPECTED, ApiError, BackendError, bad_backend, previous_not_found
from lifeloop.proxy.options import Options
from lifeloop.proxy.prompt import Prompt
from lifeloop.proxy.request import Plan, Question, plan_for
from lifeloop.proxy.store import Fields, Store, raw
from lifeloop.proxy.upstream.backend import Backend
from lifeloop.proxy.upstream.events import Events
from lifeloop.proxy.upstream.framing import read_objects
from lifeloop.responses import Json
from lifeloop_protocol import chain
from lifeloop_protocol.errors import BadRequest, LimitExceeded, PreviousResponseNotFound

# How long to wait for the end of a body, after its last event.
_LINGER_S = 0.25
_MAX_CUTS_REMEMBERED = 10_000
# As with OpenAI, a response that was cut by its token limit can be continued.
_ON_DISK = chain.Policy(allow_incomplete=True)
_IN_MEMORY = chain.Policy(allow_incomplete=True, mode="connection_local")

Emit = Callable[[Json], Awaitable[None]]


def new_id() -> str:
    return f"resp_{secrets.token_urlsafe(16)}"


class Turns:
    """What all turns share, and what they have learned of the backend to spare it vain tries."""

    def __init__(self, sidecar: AsyncClient, backend: Backend, options: Options) -> None:
        self.sidecar = sidecar
        self.backend = backend
        self.options = options
        self.models_without_encryption: set[str] = set()
        # Where a response's conversation had to be cut, by its id and its model.
        self.cuts: OrderedDict[tuple[str | None, str], int] = OrderedDict()

    async def ask(self, request: HTTPConnection, prompt: Prompt) -> httpx.Response:
        """Put a prompt to the backend, and again for as long as it can give way to a refusal."""
        while True:
            try:
                return await self.backend.post(request, prompt.body())
            except BackendError as refusal:
                if not prompt.give_way(refusal):
                    raise


async def _no_output() -> AsyncGenerator[Json]:
    yield {"output": []}


class Turn:
    """Call `prepare`, `ask` and `relay`. Without `ask`, the response has no output."""

    _plan: Plan
    _events: Events

    def __init__(self, turns: Turns, request: HTTPConnection) -> None:
        self._turns = turns
        self._request = request
        self._id = new_id()  # Unless the store gives its own.
        self._reservation: chain.ReleaseResponse | None = None
        self._answer = _no_output()
        self._numbers = count()

    async def prepare(
        self, question: Question, fields: Fields, store: Store, keep_in: chain.Scope | None
    ) -> Plan:
        """Plan the turn, and reserve its id if it is to be stored."""
        self._request.state.cleanup.push_async_callback(self._release)
        # It starts once the history has been asked for, so the disk works while we read that.
        reserving = asyncio.create_task(self._reserve(store)) if keep_in == store.scope else None
        try:
            plan = await plan_for(question, fields, store, keep_in, self._turns.options)
        finally:
            if reserving:
                with anyio.CancelScope(shield=True):
                    await reserving
        ours = {"id": self._id, "previous_response_id": plan.previous_id, "store": plan.is_durable}
        if plan.prompt.may_shorten:
            ours["truncation"] = "auto"
        self._plan = plan
        self._events = Events(plan.prompt.settings, ours)
        return plan

    async def _reserve(self, store: Store) -> None:
        wanted = chain.Reserve(scope=store.scope, policy=_ON_DISK)
        self._id = (await store.sidecar.call(chain.RESERVE, wanted)).response_id
        self._reservation = chain.ReleaseResponse(scope=store.scope, response_id=self._id)

    async def _release(self) -> None:
        """Give the id up, unless the turn is stored. If the store cannot be told, it expires."""
        if reservation := self._reservation:
            self._reservation = None
            with anyio.CancelScope(shield=True), suppress(*EXPECTED):
                await self._turns.sidecar.call(chain.RELEASE, reservation)

    async def ask(self) -> httpx.Response:
        """Put the request to the backend. Its answer's body is left for `relay`."""
        plan, prompt = self._plan, self._plan.prompt
        prompt.settings["store"] = False
        # The backend keeps nothing, so reasoning can come back to it only in encrypted form.
        can_encrypt = plan.model not in self._turns.models_without_encryption
        prompt.asks_for_reasoning = wants_reasoning = bool(plan.scope) and can_encrypt
        if prompt.may_shorten and (cut := self._turns.cuts.get((plan.previous_id, plan.model))):
            prompt.cut_from(cut)
        try:
            answer = await self._turns.ask(self._request, prompt)
        except EXPECTED:
            await self._release()
            raise
        if wants_reasoning and not prompt.asks_for_reasoning:
            self._turns.models_without_encryption.add(plan.model)
        if not (prompt.may_shorten or plan.begins_chain):
            prompt.forget_items()
        self._answer = read_objects(answer)
        self._request.state.cleanup.push_async_callback(self._answer.aclose)
        return answer

    async def relay(self, emit: Emit) -> Json:
        """Emit each event as it arrives, store the turn, and give its response."""
        try:
            ending = await self._relay_with_retries(emit)
            if ending["type"] != "response.failed":
                await self._keep(ending["response"])
        except EXPECTED:
            await self._release()
            raise
        await self._release()
        self._request.state.cleanup.push_async_callback(self._linger)
        await emit(self._numbered(ending))
        return dict(ending["response"])

    async def fail(self, error: ApiError, emit: Emit) -> None:
        """End the stream of a `relay` that raised."""
        for event in self._events.failure(error):
            await emit(self._numbered(event))

    def _numbered(self, event: Json) -> Json:
        event["sequence_number"] = next(self._numbers)
        return event

    async def _relay_with_retries(self, emit: Emit) -> Json:
        """Some backends say that their context is full only once their stream has begun."""
        while True:
            try:
                ending = await self._relay_until_ending(emit)
            except BackendError as error:
                if not self._can_try_again(error):
                    raise
            else:
                cause = ending["response"]["error"]
                if not (cause and self._can_try_again(BackendError(400, cause))):
                    return ending
            self._events.ending = None
            await self.ask()

    def _can_try_again(self, error: ApiError) -> bool:
        prompt = self._plan.prompt
        return not self._events.output.items and prompt.overflows(error) and prompt.shorten()

    async def _relay_until_ending(self, emit: Emit) -> Json:
        async for value in self._answer:
            for event in self._events.take(value):
                await emit(self._numbered(event))
            if self._events.ending:
                return self._events.ending
        raise self._events.cut_short()

    async def _linger(self) -> None:
        """Read what follows the last event, since only then can the connection be used again."""
        with anyio.move_on_after(_LINGER_S), suppress(*EXPECTED):
            async for _ in self._answer:
                pass

    async def _keep(self, response: Json) -> None:
        plan = self._plan
        if not plan.scope:
            return
        rest = {name: raw(value) for name, value in response.items() if name != "output"}
        turn = chain.CommitResponse(
            scope=plan.scope,
            response_id=self._id,
            previous_response_id=None if plan.begins_chain else plan.previous_id,
            lineage=chain.Lineage(model=plan.model),
            input_items=plan.input_to_keep,
            output_items=list(map(raw, self._events.output.kept)),
            status=response["status"],
            response_fields=rest if plan.is_durable else None,
            policy=None if plan.is_durable else _IN_MEMORY,
        )
        # Of memory nothing was promised: a client that cannot continue sends its history again.
        with anyio.CancelScope(shield=True), suppress(*() if plan.is_durable else EXPECTED):
            await self._commit(turn)
        if plan.prompt.cut and not plan.begins_chain:
            self._turns.cuts[self._id, plan.model] = plan.prompt.cut
            if len(self._turns.cuts) > _MAX_CUTS_REMEMBERED:
                self._turns.cuts.popitem(last=False)

    async def _commit(self, turn: chain.CommitResponse) -> None:
        try:
            await self._turns.sidecar.call(chain.COMMIT, turn)
        except PreviousResponseNotFound:
            raise previous_not_found(turn.previous_response_id or self._id) from None
        except (BadRequest, LimitExceeded):
            raise bad_backend("gave a response that cannot be stored") from None
        self._reservation = None
