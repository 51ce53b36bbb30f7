"""An error as a person reads it: what went wrong, and then what to do.

Errors are worded for programs, in the names of methods and fields. Here those become commands,
flags, and the fields' values.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

from lifeloop.cli.flags import flags_of
from lifeloop.cli.output import screen_columns
from lifeloop.config import SETTINGS, flag_for
from lifeloop.routing import GROUPS, find_route
from lifeloop_protocol.errors import BadRequest, LifeloopError, MethodNotFound, NotFound, Refusal

_MAX_ITEMS_NAMED = 10
# In place of an error's own next step. A `field` stands for its value, and a sentence is left out
# if that is empty.
_CURES = {
    "invalid_params": "",
    "invalid_identifier": "Choose another name.",
    "precondition_failed": "",
    "method_not_found": "rpc.discover lists the methods.",
    "limit_exceeded": "The most is `max`.",
    "blob_too_large": "The most is `max_bytes` bytes. Split it, or raise --max-blob-bytes.",
    "goal_ambiguous": "Add --goal-id, with one of `choices`.",
    "goal_closed": "Choose another goal, or run work.goal.reopen.",
    "not_ready": "It waits for `waits_on`. work.todo.ready lists what can be claimed now.",
    "gated": "A person must approve `gate_ids`, with work.gate.decide.",
    "criteria_unmet": "Run `commands`, and try again. A person must sign off: `sign_offs`.",
    "storage_limit_exceeded": "Delete records, shorten their --ttl-s, or raise `limit`.",
    "quota_exhausted": "Wait until older spending is a day old, or raise the goal's --quota-slots.",
    "wrong_authority": "Use the store `authority`. work.cutover.preview shows how to move it.",
    "materialized_size_exceeded": "Raise --max-bytes, or compact the conversation.",
    "materialized_items_exceeded": "Raise --max-items, or compact the conversation.",
    "reworded": "It now says: `text`. Do what is new in it, and complete it again.",
}
# By the field that named what was not found, the method that shows what there is.
_LISTED_BY = {
    "goal_id": "work.goal.list",
    "todo_id": "work.todo.list",
    "gate_id": "work.todo.list",
    "depends_on": "work.todo.list",
    "plan_id": "notebook.show",
    "step": "notebook.show",
    "requirement_id": "notebook.requirement.list",
    "snapshot_id": "notebook.trash.list",
    "entry_id": "journal.list",
}
# A decoder's complaints about a value, which end by naming its field.
_COMPLAINTS = {"Invalid enum value": "cannot be", "Expected": "takes"}
_COMPLAINT = re.compile(rf"({'|'.join(_COMPLAINTS)}) (.*) - at `\$[^`]*?(\w+)(?:\[\d+])?`(.*)")
_TYPES = {"`int`": "a whole number", "`float`": "a number", "`str`": "text", "`array`": "a list"}
# A word on its own, unless it is quoted: what is quoted may be a user's text.
_WORD = re.compile(r"""`[^`]*`|(?<!\w)'[^']*'|"[^"]*"|(?<![^\s(])([\w.]*\w)(?=[.,;:)]*(?:\s|$))""")


def explain(error: LifeloopError, words: list[str]) -> list[str]:
    """The lines for an error of the command `lifeloop WORDS...`."""
    names = set(SETTINGS)
    with suppress(MethodNotFound):
        method = find_route(".".join(words).replace("-", "_")).method
        names |= {flag.name for flag in flags_of(method)}
    reason = _plain_reason(error, names)
    lines = [f"{_as_typed(reason, names).rstrip('.')}."]
    if len(reason) > screen_columns():  # A line a sentence is easier to take in.
        lines = re.split(r"(?<=\.) (?=[A-Z])", lines[0])
    if mistakes := error.fields.get("mistakes"):
        lines = [f"Line {each['line']}: {each['message']}" for each in mistakes]
    if words == ["import"] and "required: --path" in reason:
        lines.append("That restores a backup. For past sessions, run `lifeloop journal import`.")
    if command := error.fields.get("run_instead"):
        is_said = f"run `{command}`" in reason
        return lines if is_said else [*lines, f"Run `{command}`, and try again."]
    if "`lifeloop " in reason and isinstance(error, Refusal | BadRequest):  # It has its own cure.
        return lines
    cure = " ".join(_filled_in(_as_typed(_cure(error), names), error))
    return [*lines, cure or f"See `{' '.join(['lifeloop', *words])} --help`."]


def _plain_reason(error: LifeloopError, names: set[str]) -> str:
    reason = error.reason or error.name.replace("_", " ").capitalize()
    if isinstance(error, BadRequest):
        if (found := _COMPLAINT.match(reason)) and found[3] in names:
            reason = f"{flag_for(found[3])} {_COMPLAINTS[found[1]]} {found[2]}{found[4]}"
        reason = re.sub("|".join(_TYPES), lambda found: _TYPES[found[0]], reason)
    if error.fields.get("run_instead"):  # That gets a line of its own.
        reason = re.sub(r" What ran: (`[^`]*`)\. Wanted: \1\.", "", reason)
        reason = re.sub(r" Run instead: (`+).*?\1\.?", "", reason)
    return reason


def _cure(error: LifeloopError) -> str:
    if isinstance(error, NotFound) and error.reason:
        method = _LISTED_BY.get(error.fields.get("field", ""))
        return f"{method} shows what there is." if method else ""
    return _CURES.get(error.name, error.next_step)


def _as_typed(text: str, names: set[str]) -> str:
    """With commands for methods, and flags for those of the names that are no plain words."""

    def typed(found: re.Match[str]) -> str:
        word = found[1] or ""
        if "_" in word and word in names:
            return flag_for(word)
        if "." in word and word.partition(".")[0] in GROUPS:
            with suppress(MethodNotFound):
                name = find_route(word).method.name
                return f"`lifeloop {name.replace('.', ' ').replace('_', '-')}`"
        return found[0]

    return _WORD.sub(typed, text)


def _filled_in(cure: str, error: LifeloopError) -> Iterator[str]:
    """Its sentences, with each `field` replaced by its value."""

    def value_of(found: re.Match[str]) -> str:
        value = error.fields[found[1]]
        if not isinstance(value, list | tuple):
            return str(value)
        named = ", ".join(map(str, value[:_MAX_ITEMS_NAMED]))
        return f"{named}, …" if value[_MAX_ITEMS_NAMED:] else named

    for sentence in re.split(r"(?<=\.) ", cure):
        if all(map(error.fields.get, re.findall(r"`(\w+)`", sentence))):
            yield re.sub(r"`(\w+)`", value_of, sentence)
