"""A client's request: read, checked, joined with its history, and given its place in a chain."""

from codecs import BOM_UTF8
from typing import Any

import msgspec
from msgspec import Raw, Struct

from lifeloop.proxy.errors import ApiError, previous_not_found, unsupported
from lifeloop.proxy.options import Options
from lifeloop.proxy.prompt import Prompt
from lifeloop.proxy.store import Fields, Store, raw
from lifeloop.responses import decode
from lifeloop_protocol import chain
from lifeloop_protocol.errors import NotFound, PreviousResponseNotFound
from lifeloop_protocol.opaque import without_half_pairs

# The share of a turn's limit that is kept for the answer, so that no model runs for nothing.
_ANSWERS_SHARE = 1 / 8


class Question(Struct):
    """The fields that the proxy acts on. The rest are the backend's business."""

    model: chain.Label | None = None
    previous_response_id: chain.Label | None = None
    stream: bool | None = None
    store: bool | None = None
    background: bool | None = None
    conversation: str | dict[str, Raw] | None = None
    include: list[str] | None = None
    truncation: Any = None


def read_request(body: bytes) -> tuple[Question, Fields]:
    """What a request asks of us, and all its fields."""
    body = without_half_pairs(body.removeprefix(BOM_UTF8))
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
    return question, fields


class Plan(Struct, kw_only=True):
    """What the backend is to be asked, and how the turn is to be kept."""

    prompt: Prompt
    model: str
    previous_id: str | None
    own_input: list[Raw]
    # None if the turn is not kept. A scope with a connection's id is in the sidecar's memory.
    scope: chain.Scope | None
    # Whether the turn is kept without its parent, with all that the model is sent as its input.
    begins_chain: bool = False

    @property
    def is_durable(self) -> bool:
        return bool(self.scope and not self.scope.connection_id)

    @property
    def input_to_keep(self) -> list[Raw]:
        return list(map(raw, self.prompt.items)) if self.begins_chain else self.own_input


async def plan_for(
    question: Question, fields: Fields, store: Store, keep_in: chain.Scope | None, options: Options
) -> Plan:
    """Look the history up: in the scope that will keep the turn, and then among stored turns."""
    must_fit = keep_in == store.scope and question.truncation != "auto"
    found_in = keep_in or store.scope
    while True:
        try:
            asked = chain.Resolve(scope=found_in, request=fields, will_store=must_fit)
            resolved = await store.sidecar.call(chain.RESOLVE, asked)
            break
        except PreviousResponseNotFound:
            if found_in == store.scope:
                raise previous_not_found(question.previous_response_id) from None
        except NotFound:  # Of an item.
            if found_in == store.scope or question.previous_response_id:
                raise
        found_in = store.scope
    plan = Plan(
        prompt=Prompt({name: decode(value) for name, value in resolved.request.items()}),
        model=question.model or resolved.lineage.model,
        previous_id=resolved.previous_response_id,
        # Copies, since each item would otherwise keep the whole history in memory.
        own_input=[item.copy() for item in resolved.input_items],
        scope=keep_in,
    )
    if keep_in and plan.previous_id:
        # A chain lies within one scope, and within the store's limits.
        is_deep = resolved.chain_depth >= options.max_depth
        plan.begins_chain = found_in != keep_in or is_deep or _nears_a_bound(resolved, plan.prompt)
    if plan.begins_chain and plan.prompt.may_shorten:
        plan.prompt.shorten_to(options.max_turn_bytes // 2, chain.DEFAULT_MAX_ITEMS // 4)
    if plan.is_durable:
        most = int(options.max_turn_bytes * (1 - _ANSWERS_SHARE))
        settings = {name: len(value) for name, value in fields.items() if name != "input"}
        for sizes in ({"input": sum(map(len, plan.input_to_keep))}, settings):
            if sum(sizes.values()) > most:
                largest = max(sizes, key=sizes.__getitem__)
                message = f"Over {most} bytes cannot be stored. Send less, or store: false."
                raise ApiError(413, "request_too_large", message, param=largest)
    return plan


def _nears_a_bound(resolved: chain.Resolved, prompt: Prompt) -> bool:
    """Whether a conversation that may be shortened will soon be too large to look up."""
    is_large = resolved.total_bytes > chain.DEFAULT_MAX_BYTES // 2
    return prompt.may_shorten and (is_large or len(prompt.items) > chain.DEFAULT_MAX_ITEMS // 2)
