"""The proxy's own errors, in the shape that OpenAI gives its own."""

from contextlib import suppress
from typing import Any

import httpx
import msgspec
from starlette.responses import Response

from lifeloop.client import ClientError
from lifeloop.proxy.shapes import full_error
from lifeloop.responses import Json, TooMany, decode, encode, typed
from lifeloop_protocol import errors
from lifeloop_protocol.opaque import without_half_pairs

_MAX_QUOTED_CHARS = 2000


class ApiError(Exception):
    """What a client is told when its request cannot be served."""

    def __init__(
        self, status: int, code: str | None, message: str, *, param: str | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.fields: Json = {
            "message": message,
            "type": "invalid_request_error" if status < 500 else "server_error",
            "param": param,
            "code": code,
        }

    def response(self) -> Response:
        response = json_response({"error": self.fields}, self.status)
        if self.status == 507:
            # OpenAI's clients repeat a 5xx unless told not to, and each try may run the model.
            response.headers["x-should-retry"] = "false"
        return response


class BackendError(ApiError):
    """An error in the backend's own words."""

    def __init__(self, status: int, error: object) -> None:
        fields = full_error(error, "invalid_request_error" if status < 500 else "server_error")
        super().__init__(status, fields["code"], fields["message"])
        self.fields = fields


class BackendRefusal(BackendError):
    """An answer with an error's status. Over HTTP, the client gets it as it came."""

    def __init__(self, status: int, headers: list[tuple[bytes, bytes]], body: bytes) -> None:
        text = without_half_pairs(body).decode(errors="replace")
        error: object = text[:_MAX_QUOTED_CHARS]
        with suppress(msgspec.DecodeError, RecursionError):
            if isinstance(value := decode(text), dict):
                error = value.get("error") or ({"message": error} | value)
        super().__init__(status, error)
        self.headers = headers
        self._body = body

    def response(self) -> Response:
        response = Response(self._body, self.status)
        response.raw_headers += self.headers
        return response


def reported(event: Json) -> BackendError:
    """The error that a backend tells of within an answer that began well."""
    error = event.get("error") or {name: event.get(name) for name in ("code", "message", "param")}
    is_the_clients = typed(error, "type", str) == "invalid_request_error"
    return BackendError(400 if is_the_clients else 502, error)


# Whatever `as_api_error` can explain. Anything else is a bug.
EXPECTED = (ApiError, errors.LifeloopError, ClientError, httpx.HTTPError)


def json_response(value: Any, status: int = 200) -> Response:
    return Response(encode(value), status, media_type="application/json")


def unsupported(param: str | None, message: str) -> ApiError:
    return ApiError(400, "unsupported_parameter", message, param=param)


def no_such_path() -> ApiError:
    return ApiError(404, "unknown_url", "No such path. The base URL ends in /v1.")


def bad_backend(what_it_did: str) -> ApiError:
    return ApiError(502, "backend_error", f"The backend {what_it_did}.")


def previous_not_found(response_id: str | None) -> ApiError:
    message = f"Previous response with id '{response_id}' not found."
    return ApiError(400, "previous_response_not_found", message, param="previous_response_id")


def as_api_error(problem: Exception) -> ApiError:
    """One of the `EXPECTED` exceptions, as the client should hear of it."""
    match problem:
        case ApiError():
            return problem
        case TooMany():
            return bad_backend(f"sent too much. {problem.reason}")
        case httpx.TimeoutException():
            return ApiError(504, "backend_timeout", "The backend did not answer in time.")
        case httpx.ConnectError():
            return bad_backend(f"cannot be reached: {problem}")
        case httpx.HTTPError():
            # Only the kind: the text may quote a header, and so a key.
            return bad_backend(f"broke off its answer ({type(problem).__name__})")
        case errors.StorageLimitExceeded():
            cure = "You can also raise that limit, or send store: false."
            message = f"The response cannot be stored. {problem.reason}. {cure}"
            return ApiError(507, problem.name, message)
        case errors.Locked():
            return ApiError(503, "storage_error", f"The store is busy. {problem}")
        case errors.Refusal() | errors.BadRequest():
            return ApiError(400, problem.name, str(problem))
        case _:
            return ApiError(500, "storage_error", f"The store failed: {problem}")
