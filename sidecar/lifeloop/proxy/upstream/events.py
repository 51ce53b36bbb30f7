"""Makes a valid stream of events from whatever a backend answered. Nothing here does I/O.

Invariant: an answer that does not show itself to be whole is never given a good ending.
"""

from collections.abc import Iterator
from datetime import UTC, datetime

from lifeloop.proxy.errors import ApiError, BackendError, bad_backend, reported
from lifeloop.proxy.shapes import fill, full_response, output_items, settings_of
from lifeloop.proxy.upstream.framing import DONE
from lifeloop.proxy.upstream.output import Output
from lifeloop.responses import FINAL_STATUSES, OPENINGS, Json, final_status, typed

_CREATED = "response.created"


def now() -> int:
    return int(datetime.now(UTC).timestamp())


class Events:
    """`take` each object of the answer, and send on what it gives, until there is an `ending`."""

    def __init__(self, request: Json, ours: Json) -> None:
        """`ours` has the response's fields that no backend may change, its id among them."""
        self._ours = ours
        self._response = settings_of(request) | {"created_at": now()}
        self._opened: set[str] = set()
        self.output = Output(ours["id"])
        # The last event, which is held back until the turn is stored.
        self.ending: Json | None = None

    def take(self, value: Json) -> Iterator[Json]:
        """The events for one object. Raises the error, if that is what the backend reports."""
        name = typed(value, "type", str) or ""
        if value is DONE:
            yield from self._end("completed", {})
        elif name in ("", "response") and value.keys() & {"output", "status"}:
            yield from self._take_whole(value)
        elif name in ("error", "response.error") or (not name and value.get("error")):
            raise reported(value)
        elif name in OPENINGS:
            yield from self._open(value)
        elif status := final_status(name, value.get("response")):
            yield from self._end(status, typed(value, "response", dict) or {}, value)
        elif name:
            if not self._opened:
                yield from self._open({"type": _CREATED})
            if "response_id" in value:
                value["response_id"] = self._ours["id"]
            if "response" in value:
                value["response"] = self._snapshot(value["response"], "in_progress", [])
            yield from self.output.take(value)

    def _take_whole(self, response: Json) -> Iterator[Json]:
        status = response.get("status")
        if status not in FINAL_STATUSES and response.get("error"):
            raise reported(response)
        status = status or ("incomplete" if response.get("incomplete_details") else "completed")
        if status not in FINAL_STATUSES:
            raise bad_backend(f"gave a response whose status, {status!r:.40}, is not a final one")
        yield from self._end(status, response)

    def _open(self, event: Json) -> Iterator[Json]:
        """Each opening once, since a request that is tried again opens again."""
        for name in (_CREATED, event["type"]):
            if name not in self._opened:
                self._opened.add(name)
                status = "queued" if name == "response.queued" else "in_progress"
                response = self._snapshot(event.get("response"), status, [])
                yield event | {"type": name, "response": response}

    def _end(self, status: str, given: Json, event: Json | None = None) -> Iterator[Json]:
        listed = typed(given, "output", list)
        is_kept = status in ("completed", "incomplete")
        if not all(isinstance(item, dict) for item in listed or []):
            raise bad_backend("sent output that cannot be read")
        # A last event that has a response vouches for the items that came before it.
        is_vouched_for = listed is not None or (event and given and self.output.items)
        if is_kept and not (is_vouched_for or self.output.seems_whole):
            raise self.cut_short()
        if not self._opened:
            begun = given | dict.fromkeys(("completed_at", "error", "incomplete_details", "usage"))
            yield from self._open({"type": "response.in_progress", "response": begun})
        if is_kept:
            yield from self.output.finish(listed or [], status)
        if status == "completed":
            given = fill(given, {"completed_at": now()})
        output = self.output.shown if is_kept else self.output.finished
        if listed and not is_kept:
            output = output_items(listed, self._ours["id"], "incomplete")
        response = self._snapshot(given, status, output)
        name = f"response.{status}" if is_kept else "response.failed"
        self.ending = (event or {}) | {"type": name, "response": response}

    def _snapshot(self, given: object, status: str, output: list[Json]) -> Json:
        """The response as it now stands. What the backend leaves out stays as it was."""
        fields = given if isinstance(given, dict) else {}
        if not isinstance(fields.get("created_at"), int):
            fields = fields | {"created_at": None}
        fields = fill(fields, self._response) | self._ours
        self._response = {name: fields[name] for name in self._response}
        return full_response(fields | {"object": "response", "status": status, "output": output})

    def failure(self, error: ApiError) -> Iterator[Json]:
        """The events that end a broken stream."""
        yield from self._open({"type": _CREATED})
        # OpenAI's types have the fields at the top, but its clients raise only on `error`.
        yield error.fields | {"type": "error", "error": error.fields}
        code = error.fields["code"] if isinstance(error, BackendError) else "server_error"
        cause = {"error": {"code": code, "message": str(error)}}
        response = self._snapshot(cause, "failed", self.output.finished)
        yield {"type": "response.failed", "response": response}

    def cut_short(self) -> ApiError:
        """The error for an answer that is over, and has given no ending."""
        if not self._opened:
            return bad_backend("sent no response. Check that --backend speaks the Responses API")
        return bad_backend("ended its answer before the response was finished")
