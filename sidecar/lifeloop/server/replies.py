"""Runs calls through jsonrpcserver, and encodes their replies.

Messages arrive here parsed and routed, one batch member at a time, so we enter the library below
its own parsing, which lets one bad member sink a batch and costs more than a whole small get.
"""

import logging
import warnings
from typing import Any

import msgspec
from msgspec import Raw

from lifeloop.core.context import Context
from lifeloop.routing.invoke import invoke
from lifeloop.server.requests import Call, Message, Rejected
from lifeloop_protocol.errors import InternalError, LifeloopError, LimitExceeded

with warnings.catch_warnings():
    warnings.simplefilter("ignore", DeprecationWarning)  # It warns on import under Python 3.11.
    from jsonrpcserver import Error, Result, Success, dispatcher
    from jsonrpcserver.request import Request

log = logging.getLogger(__name__)

# Accepted and ignored: a call that was read always runs, and gets its one reply.
CANCELLATIONS = {"$/cancelRequest", "notifications/cancelled"}

_encode = msgspec.json.Encoder().encode


def _run(context: Context, call: Call) -> Result:
    try:
        return Success(invoke(context, call.route, call.params))
    except LifeloopError as refusal:
        error = refusal
    except Exception:
        log.exception("%s failed", call.route.method.name)
        error = InternalError()
    if call.id is None:
        log.warning("the notification %s failed: %s", call.route.method.name, error)
    return Error(error.code, str(error), error.envelope)


def _respond(request_id: int | Raw, outcome: Any) -> dict[str, Any]:
    """As the library's `to_response`, whose three copies add a tenth to a get."""
    if hasattr(outcome, "_value"):
        return {"jsonrpc": "2.0", "result": outcome._value.result, "id": request_id}
    return {"jsonrpc": "2.0", "error": outcome._error._asdict(), "id": request_id}


def answer(context: Context, message: Message) -> bytes | None:
    """Run one message, and give its reply unless it is a notification."""
    if isinstance(message, Rejected):
        return _reject(message)
    request = Request(message.route.method.name, [message], message.id)
    result = dispatcher.call(request, context, _run)
    if message.id is None:
        return None
    try:
        return _encode(_respond(message.id, result))
    except (UnicodeError, TypeError):
        log.exception("the reply to %s cannot be encoded", message.route.method.name)
        return _reject(Rejected(message.id, InternalError()))


def answer_batch(context: Context, messages: list[Message]) -> bytes | None:
    """Run a batch in order. Its one reply is held whole, so reads stop at the reply budget."""
    budget = context.limits.reply_budget_bytes
    replies, size = [], 0
    for message in messages:
        if size > budget and isinstance(message, Call) and message.route.method.effect == "read":
            reason = "The batch's replies are too large, so this request did not run"
            message = Rejected(
                message.id, LimitExceeded(reason, limit="reply_budget_bytes", max=budget)
            )
        if reply := answer(context, message):
            replies += [b",", reply]
            size += len(reply)
    return b"".join([b"[", *replies[1:], b"]"]) if replies else None


def _reject(message: Rejected) -> bytes | None:
    error = message.error
    if message.id is None:
        if message.method not in CANCELLATIONS:
            log.warning("a notification was refused: %s", error)
        return None
    return _encode(_respond(message.id, Error(error.code, str(error), error.envelope)))
