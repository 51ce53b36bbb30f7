"""Turns references into frozen proofs, or says exactly why one proves nothing."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from lifeloop.core.clock import iso_time
from lifeloop.evidence.calls import FinishedCall, find_calls
from lifeloop.evidence.sessions import Sessions
from lifeloop.formats import javascript
from lifeloop.formats.jsonl import load
from lifeloop.formats.session_ids import is_native_id
from lifeloop_protocol.errors import EvidenceRejected, NotFound
from lifeloop_protocol.evidence import Proof, Reference

EXCERPT_UNITS = 240
MAX_COMMAND_UNITS = 8192


class Verified(Struct):
    proof: Proof
    # The sessions from the cited one down to the one that made the call.
    lineage: tuple[str, ...]


def verify(sessions: Sessions, references: Sequence[Reference]) -> list[Verified]:
    by_log = defaultdict(list)
    for reference in references:
        by_log[reference.session_id, reference.transcript].append(reference)
    calls: dict[Reference, FinishedCall | None] = {}
    for (session_id, transcript), cited in by_log.items():
        try:
            root = sessions.open(session_id, transcript)
        except NotFound as absent:
            raise _rejected(cited[0], "missing", absent.reason) from None
        ids = {each.tool_use_id for each in cited if each.tool_use_id}
        found = find_calls(sessions, root, ids, {each.match for each in cited if each.match})
        for each in cited:
            calls[each] = (
                found.by_prefix.get(each.match)
                if each.match
                else found.by_id.get(each.tool_use_id or "")
            )
    now = iso_time(sessions.context.clock())
    return [_judge(reference, calls[reference], now) for reference in references]


def require_command(proof: Proof, command: str) -> None:
    if proof.command != command:
        did = f"ran {proof.command[:200]!r}" if proof.command else f"is a {proof.tool_name} call"
        reason = f"Only the exact command {command!r} proves this, and {proof.tool_use_id} {did}"
        raise EvidenceRejected(reason, verdict="wrong_command", tool_use_id=proof.tool_use_id)


def _judge(reference: Reference, call: FinishedCall | None, now: str) -> Verified:
    if call is None:
        raise _rejected(reference, "missing", "the log holds no such finished call")
    if call.end.outcome == "unknown":
        raise _rejected(reference, "missing", "the log does not say how that call ended")
    if call.end.outcome == "failed":
        raise _rejected(reference, "error_result", f"call {call.use.id} failed", call.use.id)
    command = call.use.command()
    excerpt = _text(load(call.end.output))
    # For the TypeScript package's own logs the excerpt is just what it would have written.
    if command and not is_native_id(call.lineage[-1]):
        excerpt = f"$ {javascript.shorten(command, EXCERPT_UNITS // 2)} → {excerpt}"
    try:
        encoded_input = javascript.stringify(load(call.use.input)).encode()
    except RecursionError:
        raise _rejected(reference, "missing", "its input is nested too deeply to record") from None
    proof = Proof(
        tool_use_id=call.use.id,
        session_id=call.lineage[-1],
        tool_name=call.use.name,
        input_hash=f"sha256:{hashlib.sha256(encoded_input).hexdigest()}",
        result_digest=javascript.shorten(javascript.collapse(excerpt), EXCERPT_UNITS),
        verified_at=now,
        command=command and javascript.shorten(command.strip(), MAX_COMMAND_UNITS),
    )
    return Verified(proof, call.lineage)


def _text(content: object) -> str:
    if isinstance(content, list):
        blocks = [each for each in content if isinstance(each, dict) and each.get("type") == "text"]
        content = "\n".join(each["text"] for each in blocks if isinstance(each.get("text"), str))
    return javascript.well_formed(content) if isinstance(content, str) else ""


def _rejected(reference: Reference, verdict: str, why: str, call_id: str = "") -> EvidenceRejected:
    cited = reference.tool_use_id or f"a command that starts with {reference.match!r}"
    return EvidenceRejected(
        f"No verified evidence for {cited}: {why[0].lower()}{why[1:]}",
        verdict=verdict,
        tool_use_id=reference.tool_use_id or call_id or None,
    )
