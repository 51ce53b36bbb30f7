"""Turns references into frozen proofs, or says exactly why one proves nothing.

A cited attempt must have succeeded, and its status must hide no failure. If it is cited for a
required command, it must also be that command, the latest word on it, and a test of the files as
they are now. Other evidence is only warned of changed files.
"""

import hashlib
from collections.abc import Sequence

from msgspec import Struct

from lifeloop.core.clock import iso_time
from lifeloop.evidence import commands
from lifeloop.evidence.attempts import Attempt
from lifeloop.evidence.cited import Citation, find_cited
from lifeloop.evidence.commands import Fit, Misfit
from lifeloop.evidence.freshness import Stale, freshness
from lifeloop.evidence.scene import Scene, Unchecked
from lifeloop.evidence.sessions import Sessions
from lifeloop.formats import javascript
from lifeloop.formats.jsonl import load
from lifeloop.formats.session_ids import is_native_id
from lifeloop.system.shell import USUAL_SHELL
from lifeloop_protocol.errors import EvidenceRejected, UnusableFile, printable
from lifeloop_protocol.evidence import Proof, Reference
from lifeloop_protocol.method import Diagnostic

EXCERPT_UNITS = 240
MAX_COMMAND_UNITS = 8192
MAX_QUOTED_UNITS = 300
MAX_FILES_NAMED = 5


class Verified(Struct, kw_only=True):
    proof: Proof
    # The sessions from the cited one down to the one that made the call. A run has none.
    lineage: tuple[str, ...]
    # The checkout whose files it was judged by.
    checkout: str
    warnings: list[Diagnostic]


def verify(
    scene: Scene,
    sessions: Sessions,
    references: Sequence[Reference],
    required: Sequence[str] = (),
    *,
    allow_others: bool = False,
) -> list[Verified]:
    """Judge each reference. Unless `allow_others`, each must prove a `required` command."""
    citations = find_cited(scene, sessions, references, required)
    return [
        _Trial(scene, reference, citation, required).judge(allow_others=allow_others)
        for reference, citation in zip(references, citations, strict=True)
    ]


def verify_attempt(scene: Scene, attempt: Attempt, command: str) -> Verified:
    """Judge an attempt that is in hand, and so is the latest, as a proof of one command."""
    citation = Citation(attempt=attempt, checkout=scene.project.checkout, latest={command: []})
    reference = Reference(tool_use_id=attempt.call_id)
    return _Trial(scene, reference, citation, [command]).judge(allow_others=False)


class _Trial:
    """The judging of one reference."""

    def __init__(
        self, scene: Scene, reference: Reference, citation: Citation, required: Sequence[str]
    ) -> None:
        self._scene = scene
        self._reference = reference
        self._citation = citation
        line = citation.attempt.line if citation.attempt else None
        self._fits: dict[str, Fit | Misfit] = {
            command: commands.fit(scene.project, line, command) if line else commands.NO_SHELL
            for command in required
        }
        self._proven = {each: fit for each, fit in self._fits.items() if isinstance(fit, Fit)}
        self._warnings: list[Diagnostic] = []

    def judge(self, *, allow_others: bool) -> Verified:
        attempt = self._successful_attempt()
        self._refuse_misfit(attempt, allow_others=allow_others)
        self._refuse_outdated(attempt)
        satisfies = list(self._proven)
        if self._is_fresh(attempt) and attempt.line:
            # So that it also counts if this very line is made a required command later.
            own = attempt.line.text.strip()
            if isinstance(commands.fit(self._scene.project, attempt.line, own), Fit):
                satisfies.append(javascript.shorten(own, MAX_COMMAND_UNITS))
        return Verified(
            proof=self._freeze(attempt, tuple(dict.fromkeys(satisfies))),
            lineage=() if attempt.run else attempt.lineage,
            checkout=self._citation.checkout,
            warnings=self._warnings,
        )

    def _successful_attempt(self) -> Attempt:
        citation = self._citation
        if citation.no_log:
            is_foreign = isinstance(citation.no_log, UnusableFile)
            raise self._refusal("unknown_log" if is_foreign else "missing", citation.no_log.reason)
        attempt = citation.attempt
        if attempt is None and citation.is_among_runs:
            why = "`lifeloop run` recorded none. To cite a session's call, give its session_id"
            raise self._refusal("missing", why)
        if attempt is None:
            raise self._refusal("missing", "the log holds no such call")
        if attempt.outcome == "unknown":
            raise self._refusal("missing", _unknown_end(attempt))
        if attempt.outcome == "failed":
            raise self._refusal("error_result", f"call {attempt.call_id} failed")
        return attempt

    def _refuse_misfit(self, attempt: Attempt, *, allow_others: bool) -> None:
        if self._proven:
            return
        misfits = {each: fit for each, fit in self._fits.items() if isinstance(fit, Misfit)}
        for command, misfit in misfits.items():
            if misfit.verdict == "masked_status" or not allow_others:
                raise self._refusal(misfit.verdict, misfit.why, command)
            if misfit.did_run:
                self._warn(misfit.verdict, f"This does not prove {_quoted(command)}: {misfit.why}")
        if attempt.line is None:
            return
        masked = commands.masked_command(self._scene.project, attempt.line, self._reference.match)
        if masked or attempt.hid_failure:
            raise self._refusal("masked_status", commands.MASKED.why, masked)

    def _refuse_outdated(self, attempt: Attempt) -> None:
        """An older success never stands in for what came after it."""
        if self._citation.may_be_outdated:
            why = "a later line of the log cannot be read, and may tell of a failure"
            raise self._refusal("missing", why)
        for command in self._proven:
            for later in self._citation.latest[command]:
                if later.call_id == attempt.call_id or not later.is_after(attempt):
                    continue
                if later.went_wrong:
                    why = f"the command has failed since, in {later.call_id}"
                    raise self._refusal("error_result", why, command)
                if later.outcome == "unknown":
                    raise self._refusal("missing", _unknown_end(later), command)

    def _is_fresh(self, attempt: Attempt) -> bool:
        """False, with a warning, if other files were tested. For a required command, a refusal."""
        project, checkout = self._scene.project, self._citation.checkout
        places = [fit.place for fit in self._proven.values()]
        if not places and attempt.line:
            places = [commands.place_of_line(project, attempt.line)]
        doubts = [
            freshness(
                self._scene,
                attempt,
                ran_in=ran_in,
                checkout=checkout,
                goes_on=any(fit.goes_on for fit in self._proven.values()),
            )
            for ran_in in {place.checkout or checkout for place in places} or {checkout}
        ]
        for doubt in doubts:
            if isinstance(doubt, Stale):
                files = [printable(name) for name in doubt.files[:MAX_FILES_NAMED]]
                why = doubt.why + _naming(files, len(doubt.files))
                if self._proven:
                    raise self._refusal("stale", why, files=files)
                self._warn("stale", f"Call {attempt.call_id} may no longer hold: {why}")
                return False
        for doubt in doubts:
            if isinstance(doubt, Unchecked):
                self._warn(
                    "unchecked", f"Whether files changed after the call is unchecked: {doubt.why}"
                )
                break
        return True

    def _warn(self, name: str, message: str) -> None:
        self._warnings.append(Diagnostic(warning=name, message=printable(message)))

    def _freeze(self, attempt: Attempt, satisfies: tuple[str, ...]) -> Proof:
        try:
            encoded_input = javascript.stringify(load(attempt.input)).encode()
        except RecursionError:
            raise self._refusal("missing", "its input is nested too deeply to record") from None
        command = attempt.line.text.strip() if attempt.line else None
        return Proof(
            tool_use_id=attempt.call_id,
            session_id=attempt.lineage[-1],
            tool_name=attempt.tool_name,
            input_hash=f"sha256:{hashlib.sha256(encoded_input).hexdigest()}",
            result_digest=_excerpt(attempt),
            verified_at=iso_time(self._scene.context.clock()),
            command=javascript.shorten(command, MAX_COMMAND_UNITS) if command else None,
            satisfies=satisfies,
        )

    def _refusal(
        self, verdict: str, why: str, wanted: str | None = None, **fields: object
    ) -> EvidenceRejected:
        """Says what ran, what was wanted, and what to run instead, in words and as fields."""
        reference, attempt = self._reference, self._citation.attempt
        ran = attempt.line.text.strip() if attempt and attempt.line else None
        wanted = wanted or self._likeliest_command() or reference.match or ran
        cited = reference.tool_use_id or f"a command that starts with {reference.match!r}"
        sentences = [f"No verified evidence for {cited}: {why[0].lower()}{why[1:]}"]
        if ran:
            sentences.append(f"What ran: {_quoted(ran)}")
        run_instead = wanted and self._from_the_top(wanted)
        if wanted and run_instead:
            sentences += [f"Wanted: {_quoted(wanted)}", f"Run instead: {_quoted(run_instead)}"]
        return EvidenceRejected(
            ". ".join(sentences),
            verdict=verdict,
            tool_use_id=reference.tool_use_id or (attempt.call_id if attempt else None),
            ran=ran and javascript.shorten(ran, MAX_COMMAND_UNITS),
            wanted=wanted and javascript.shorten(wanted, MAX_COMMAND_UNITS),
            run_instead=run_instead and javascript.shorten(run_instead, MAX_COMMAND_UNITS),
            **fields,
        )

    def _likeliest_command(self) -> str | None:
        """The required command that the reference was most likely cited for."""
        match = self._reference.match
        meant = [command for command in self._fits if match and match.strip() in command]
        only = list(self._fits) if len(self._fits) == 1 else []
        return next(iter([*self._proven, *meant, *only]), None)

    def _from_the_top(self, wanted: str) -> str:
        """A line that would prove `wanted` if it were cited in the same way."""
        attempt, checkout = self._citation.attempt, self._citation.checkout
        line = attempt.line if attempt else None
        command, shell = wanted, line.shell if line else USUAL_SHELL
        if self._citation.no_log or self._citation.may_be_outdated or self._citation.is_among_runs:
            command = commands.under_lifeloop_run(wanted, shell)
        if (
            wanted in self._fits
            and line
            and commands.may_have_left(self._scene.project, line, checkout)
        ):
            return commands.in_folder(printable(checkout), command, shell)
        return command


def _unknown_end(attempt: Attempt) -> str:
    if attempt.has_ended:
        return (
            f"the log does not say how call {attempt.call_id} ended, as for one in the background"
        )
    return f"call {attempt.call_id} has not ended. Cite it from a later call, once it has"


def _quoted(command: str) -> str:
    return f"`{javascript.shorten(command, MAX_QUOTED_UNITS)}`"


def _naming(files: list[str], count: int) -> str:
    more = f" and {count - len(files)} more" if count > len(files) else ""
    return f" ({', '.join(files)}{more})" if files else ""


def _excerpt(attempt: Attempt) -> str:
    """The start of a call's output, or the end of a run's, which is all that is kept of that."""
    excerpt = _text_of(load(attempt.output))
    if attempt.run:
        excerpt = javascript.collapse(excerpt)[-EXCERPT_UNITS // 2 + 10 :]
    # For CrewHaus's own logs the excerpt is just what it would have written.
    if attempt.line and not is_native_id(attempt.lineage[-1]):
        excerpt = f"$ {javascript.shorten(attempt.line.text, EXCERPT_UNITS // 2)} → {excerpt}"
    return javascript.shorten(javascript.collapse(excerpt), EXCERPT_UNITS)


def _text_of(content: object) -> str:
    """A result's text, whether it is a string or a list of blocks."""
    if isinstance(content, list):
        blocks = [each for each in content if isinstance(each, dict) and each.get("type") == "text"]
        content = "\n".join(each["text"] for each in blocks if isinstance(each.get("text"), str))
    return javascript.well_formed(content) if isinstance(content, str) else ""
