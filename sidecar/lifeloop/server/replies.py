"""Runs requests through jsonrpcserver, and encodes their replies.

The library calls the method, checks what it returns, and shapes error responses. Messages arrive
here decoded and routed, one batch member at a time, so we enter below its `dispatch` functions:
they would route and check the request again, which costs half as much as a whole small get.
"""

import logging
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec
from msgspec import Struct

from lifeloop.core.binding import result_of
from lifeloop.core.context import Context
from lifeloop.core.failures import as_lifeloop_error
from lifeloop.routing import invoke
from lifeloop.server.ordering import groups_in
from lifeloop.server.requests import Message, Rejected, RequestId, Routed
from lifeloop_protocol.errors import InternalError, LifeloopError, LimitExceeded

with warnings.catch_warnings():
    warnings.simplefilter("ignore", DeprecationWarning)  # It warns on import under Python 3.11.
    from jsonrpcserver import Error, Result, Success, dispatcher
    from jsonrpcserver.request import Request
    from jsonrpcserver.response import to_serializable_one

log = logging.getLogger(__name__)

# Accepted and ignored: a request that was read always runs, and gets its one reply.
_CANCELLATIONS = {"$/cancelRequest", "notifications/cancelled"}

_encode = msgspec.json.Encoder().encode


class _SuccessReply(Struct, gc=False):
    jsonrpc: str
    result: Any
    id: RequestId


def answer(context: Context, message: Message) -> bytes | None:
    """Run one message, and give its reply unless it is a notification."""
    if isinstance(message, Rejected):
        return _reject(message)
    return _dispatch(message, partial(invoke, context, message.route, message.params))


def answer_inline(context: Context, request: Routed) -> bytes | None:
    """As `answer`. An inline request that succeeds is spared the library, an eighth of its time."""
    try:
        result = request.route.handler(context, request.params)
        return None if request.id is None else _encode(_SuccessReply("2.0", result, request.id))
    except Exception as error:
        return _dispatch(request, partial(result_of, error))


def answer_group(context: Context, group: list[Message]) -> list[bytes | None]:
    """Run one message, or several that `ordering` found can share their work. Gives each reply."""
    requests = [message for message in group if isinstance(message, Routed)]
    if len(requests) < 2 or not (together := requests[0].route.together):
        return [answer(context, message) for message in group]
    try:
        outcomes = together(context, [request.params for request in requests])
    except Exception as error:
        outcomes = [error] * len(requests)
    return [
        _dispatch(request, partial(result_of, outcome))
        for request, outcome in zip(requests, outcomes, strict=True)
    ]


def answer_batch(context: Context, messages: list[Message]) -> bytes | None:
    """Run a batch in order. Its one reply is held whole, so reads stop at the reply budget."""
    budget = context.limits.reply_budget_bytes
    parts: list[bytes] = []
    size = 0
    for group in groups_in(messages):
        first = group[0]
        if size > budget and isinstance(first, Routed) and first.route.method.effect == "read":
            reason = "The batch's replies are too large, so this request did not run"
            too_large = LimitExceeded(reason, limit="reply_budget_bytes", max=budget)
            group = [Rejected(first.id, too_large)]
        for reply in filter(None, answer_group(context, group)):
            parts += [b"," if parts else b"[", reply]
            size += len(reply)
    if not parts:  # It held only notifications.
        return None
    return b"".join([*parts, b"]"])


def _dispatch(message: Routed, work: Callable[[], object]) -> bytes | None:
    """Have jsonrpcserver call `work`, and give the reply unless the message is a notification."""
    request = Request(message.route.method.name, [work], message.id)
    outcome = dispatcher.call(request, message, _run)
    if message.id is None:
        return None
    try:
        return _encode_reply(request, outcome)
    except Exception as problem:
        log.exception("the reply to %s cannot be encoded", request.method)
        return _reject(Rejected(message.id, as_lifeloop_error(problem)))


def _run(request: Routed, work: Callable[[], object]) -> Result:
    """The method that jsonrpcserver calls, for every route."""
    try:
        return Success(work())
    except Exception as problem:
        error, name = as_lifeloop_error(problem), request.route.method.name
        if isinstance(error, InternalError):
            log.error("%s failed", name, exc_info=error.__cause__ or error)
        if request.id is None:
            log.warning("the notification %s failed: %s", name, error)
        return _as_outcome(error)


def _reject(message: Rejected) -> bytes | None:
    """The reply to a request that cannot run. A notification is only logged."""
    if message.id is None:
        if message.method not in _CANCELLATIONS:
            log.warning("a notification was refused: %s", message.error)
        return None
    return _encode_reply(Request(message.method, [], message.id), _as_outcome(message.error))


def _as_outcome(error: LifeloopError) -> Result:
    return Error(error.code, str(error), error.envelope)


def _encode_reply(request: Request, outcome: Result) -> bytes:
    # `bind` calls its function for a success alone. That shortcut saves the three copies that
    # `to_response` makes, which add a tenth to a get.
    reply = outcome.bind(lambda success: _SuccessReply("2.0", success.result, request.id))
    if type(reply) is not _SuccessReply:
        reply = to_serializable_one(dispatcher.to_response(request, outcome))
    return _encode(reply)
