"""Runs calls through jsonrpcserver, and encodes their replies.

Messages arrive here already parsed, one batch member at a time: the library's own parsing lets
one bad member sink a batch, and costs several times a whole small get.
"""

import inspect
import logging
import warnings
from collections import defaultdict
from typing import Any

import msgspec

from lifeloop.context import Context
from lifeloop.server.messages import Call, Message, Rejected
from lifeloop_protocol.errors import InternalError, LifeloopError, LimitExceeded

with warnings.catch_warnings():
    warnings.simplefilter("ignore", DeprecationWarning)  # It warns on import under Python 3.11.
    from jsonrpcserver import Error, Result, Success, dispatch_to_serializable

log = logging.getLogger(__name__)

# Accepted and ignored: a call that was read always runs, and gets its one reply.
CANCELLATIONS = {"$/cancelRequest", "notifications/cancelled"}

_encode = msgspec.json.Encoder().encode


def _run(context: Context, call: Call) -> Result:
    try:
        return Success(call.route.run(context, call.params))
    except LifeloopError as refusal:
        error = refusal
    except Exception:
        log.exception("%s failed", call.route.method.name)
        error = InternalError()
    if call.id is None:
        log.warning("the notification %s failed: %s", call.route.method.name, error)
    return Error(error.code, str(error), error.envelope)


# The library inspects the signature on every call unless it finds one ready.
_run.__signature__ = inspect.signature(_run)  # type: ignore[attr-defined]
_METHODS: dict[str, Any] = defaultdict(lambda: _run)


def _already_done(request: Any) -> Any:
    return request


def answer(context: Context, message: Message) -> bytes | None:
    """Run one message, and give its reply unless it is a notification."""
    if isinstance(message, Rejected):
        return _reject(message)
    request = {"method": message.route.method.name, "params": [message]}
    if message.id is not None:
        request["id"] = message.id
    response = dispatch_to_serializable(
        request, _METHODS, context=context, deserializer=_already_done, validator=_already_done
    )
    try:
        return None if response is None else _encode(response)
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
    body = {"code": error.code, "message": str(error), "data": error.envelope}
    return _encode({"jsonrpc": "2.0", "error": body, "id": message.id})
