"""A method is a value, and its params are a struct that refuses whatever it does not know."""

import re
from typing import Annotated, Generic, Literal, TypeVar, cast

import msgspec
from msgspec import Meta, Struct

from lifeloop_protocol.errors import InvalidParams, LifeloopError, printable

__all__ = ["Diagnostic", "Effect", "Method"]


def doc(description: str) -> Meta:
    return Meta(description=description)


class Params(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """The base of every request. A subclass's docstring describes its method."""


class Result(Struct, frozen=True, kw_only=True):
    """The base of every reply. Unknown fields are ignored, since later versions may add some."""


P = TypeVar("P", bound=Params)
R = TypeVar("R", bound=Result)
Effect = Literal["read", "write", "destroy"]

Path = Annotated[str, Meta(min_length=1, max_length=4096, pattern=r"^[^\x00]*$")]
Project = Annotated[Path | None, doc("A folder in the project; the working one if left out.")]
Limit = Annotated[int, Meta(ge=1, le=1000), doc("The most items to return, 1 to 1000.")]
Cursor = Annotated[str | None, doc("The next_cursor of the page before.")]
NextCursor = Annotated[str | None, doc("Pass this as cursor for more; null on the last page.")]
Ok = Annotated[Literal["ok"], doc("Always ok; a failure is an error instead.")]


class Diagnostic(Result, frozen=True, kw_only=True):
    """Something wrong that did not stop the call."""

    warning: Annotated[str, doc("A stable name, such as lock_stolen.")]
    message: Annotated[str, doc("What happened, in words for a person.")]
    path: Annotated[str | None, doc("The file that it concerns, if any.")] = None
    line: Annotated[
        int | None, doc("The line of that file, counting from 1, if one is at fault.")
    ] = None


Warnings = Annotated[list[Diagnostic], doc("What was amiss, but did not stop the call.")]


class Method(Struct, Generic[P, R], frozen=True):
    """A name bound to its params, its result and its effect.

    `errors` lists the refusals particular to the method, and `example` holds flags for its help.
    """

    name: str
    params: type[P]
    result: type[R]
    effect: Effect
    errors: tuple[type[LifeloopError], ...] = ()
    example: str = ""

    @property
    def description(self) -> str:
        paragraphs = (self.params.__doc__ or "").split("\n\n")
        return "\n\n".join(" ".join(paragraph.split()) for paragraph in paragraphs)

    @property
    def summary(self) -> str:
        return self.description.partition("\n")[0]

    def decode(self, params: bytes | msgspec.Raw) -> P:
        """Read params from JSON. Nothing, `null`, `[]` and `[null]` all mean no params."""
        try:
            try:
                return msgspec.json.decode(params or b"{}", type=self.params)
            except msgspec.ValidationError:
                if not re.fullmatch(rb"\s*(null|\[\s*(null\s*)?\])\s*", memoryview(params)):
                    raise
                return msgspec.json.decode(b"{}", type=self.params)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            refusal = invalid_params(error)
            if str(error).startswith("Invalid enum value"):
                refusal = _with_choices(refusal, self.params)
            raise refusal from None

    def decode_result(self, result: bytes | msgspec.Raw) -> R:
        """Read a result from JSON, which may hold fields and values of a later release."""
        try:
            return msgspec.json.decode(result, type=self.result)
        except msgspec.ValidationError:
            from lifeloop_protocol._newer import decode_newer  # Seldom needed.

            return cast(R, decode_newer(result, self.result))


def _with_choices(refusal: InvalidParams, params: type) -> InvalidParams:
    """The refusal of a value, with the values that its field takes and the field's description."""
    from lifeloop_protocol._choices import advice_on  # Slow to load, and only for a mistake.

    field = refusal.fields["field"]
    return InvalidParams(f"{refusal.reason}. {advice_on(params, field)}", field=field)


def invalid_params(error: Exception, field: str = "") -> InvalidParams:
    """Turn a decoder's complaint, about `field` or else the whole params, into a named field."""
    reason = "The JSON is nested too deeply" if isinstance(error, RecursionError) else str(error)
    if isinstance(error, UnicodeError) or "utf-8" in reason.lower():
        reason = "Text must be valid UTF-8, and hold no half of a surrogate pair"
    place = re.search(r" - at `\$(.*)`$", reason)
    member = re.match(r"Object .*? field `(.{0,255}?)`( - at|$)", reason, re.DOTALL)
    path = field + (place[1] if place else "") + (f".{member[1]}" if member else "")
    return InvalidParams(reason, field=printable(path.removeprefix(".")) or "params")
