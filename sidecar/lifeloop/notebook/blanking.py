"""Keeps secrets out of the notebook's files, which people commit.

A caller's words are blanked on their way in, and proofs as they are frozen (`proof/judge.py`).
Never a file as a whole: what a person typed into one is theirs.
"""

from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import asdict, replace

from lifeloop.core.binding import Named
from lifeloop.formats.secrets import BLANK, blank_secrets
from lifeloop_protocol.errors import InvalidParams
from lifeloop_protocol.method import Diagnostic

S = TypeVar("S", bound=Struct)
# The fields, of any request or reply, that hold free text or lead to some.
_WORDED = frozenset(
    "body text title unit command message focus requirements plans steps goals proofs".split()  # noqa: SIM905
)


class Blanking(Named):
    """A handler that is given its request without secrets, and whose reply warns of any."""

    def __call__(self, *arguments: Any) -> Any:
        context, request = arguments
        blanked = without_secrets(request)
        given = asdict(request)
        changed = [name for name, value in asdict(blanked).items() if value != given[name]]
        if "command" in changed:  # Once blanked, it would be a command that nobody runs.
            reason = (
                "command seems to hold a secret, and the notebook's files get committed."
                " Name a variable in its place, as in TOKEN=$TOKEN, or put it in a script"
            )
            raise InvalidParams(reason, field="command")
        result = self.function(context, blanked)
        if not changed:
            return result
        message = f"What looks like a secret in {' and '.join(changed)} was stored as {BLANK}"
        warning = Diagnostic(warning="secret_blanked", message=message)
        return replace(result, warnings=[*result.warnings, warning])


def without_secrets(struct: S) -> S:
    worded = _WORDED.intersection(struct.__struct_fields__)
    return replace(struct, **{name: _blanked(getattr(struct, name)) for name in worded})


def _blanked(value: object) -> object:
    if isinstance(value, str):
        return blank_secrets(value)
    if isinstance(value, list | tuple):
        return type(value)(map(_blanked, value))
    return without_secrets(value) if isinstance(value, Struct) else value
