"""Turns references into frozen proofs, or says exactly why one proves nothing.

A cited call must have succeeded, and its status must hide no failure. If it is cited for a
required command, it must also be that command, the latest word on it, and a test of the files as
they are now. Other evidence is only warned of changed files. Proofs get committed and shared, so
their secrets are blanked.
"""

import hashlib
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from lifeloop.core.clock import iso_time
from lifeloop.formats import javascript
from lifeloop.formats.jsonl import load
from lifeloop.formats.secrets import BLANK, blank_secrets, blanked_part
from lifeloop.formats.session_ids import is_native_id
from lifeloop.proof import commands
from lifeloop.proof.checkouts import Checkouts, Stale, freshness
from lifeloop.proof.cited import Citation, Finder
from lifeloop.proof.commands import Fit, Misfit
from lifeloop.proof.logs import Logs
from lifeloop.proof.runs import totals_in
from lifeloop.shell.call import Call, latest_first
from lifeloop.shell.lines import in_folder, runs_under_lifeloop, under_lifeloop_run
from lifeloop.shell.outputs import without_colours
from lifeloop.system.shell import USUAL_SHELL
from lifeloop_protocol.errors import EvidenceRejected, UnusableFile, printable
from lifeloop_protocol.evidence import Proof, Reference
from lifeloop_protocol.method import Diagnostic

_EXCERPT_UNITS = 240
_MAX_COMMAND_UNITS = 8192
_MAX_QUOTED_UNITS = 300
# How much of an output is read for its excerpt, which has its blank space collapsed.
_EXCERPTED_CHARS = 16_000


class Verified(Struct, kw_only=True):
    proof: Proof
    # The sessions from the cited one down to the one that made the call. A run has none.
    lineage: tuple[str, ...]
    # The checkout whose files it was judged by.
    checkout: str
    warnings: list[Diagnostic]


def verify(
    checkouts: Checkouts,
    logs: Logs,
    references: Sequence[Reference],
    required: Sequence[str] = (),
    *,
    allow_others: bool = False,
) -> list[Verified]:
    """Judge each reference. Unless `allow_others`, each must prove a `required` command.

    With it, they are kept as evidence, which its keeper holds against the journal at each use.
    """
    citations = Finder(checkouts, logs, required, is_for_a_todo=allow_others).find(references)
    trials = (_Trial(checkouts, each, citations[each], required) for each in references)
    return [trial.judge(allow_others=allow_others) for trial in trials]


def prove_unasked(checkouts: Checkouts, call: Call, command: str) -> Proof | None:
    """The proof of a command that a call gives which a hook has just seen, and so is the latest."""
    project = checkouts.project
    try:
        if runs_under_lifeloop(call):  # The run's own record knows more than the line's status.
            logs = Logs(checkouts.context, project, project.notebooks_root)
            [verified] = verify(checkouts, logs, [Reference(match=command)], [command])
        else:
            citation = Citation(call=call, checkout=project.checkout, latest={command: []})
            trial = _Trial(checkouts, Reference(tool_use_id=call.call_id), citation, [command])
            verified = trial.judge(allow_others=False)
    except EvidenceRejected:
        return None
    return replace(verified.proof, satisfies=(command,))


class _Trial:
    """The judging of one reference."""

    def __init__(
        self, checkouts: Checkouts, cited: Reference, citation: Citation, required: Sequence[str]
    ) -> None:
        self._checkouts = checkouts
        self._project = checkouts.project
        self._reference = cited
        self._citation = citation
        call = citation.call or Call()
        self._fits = {command: commands.fit(self._project, call, command) for command in required}
        self._proven = {each: fit for each, fit in self._fits.items() if isinstance(fit, Fit)}
        self._warnings: list[Diagnostic] = []

    def judge(self, *, allow_others: bool) -> Verified:
        call = self._successful_call()
        self._refuse_misfit(call, allow_others=allow_others)
        if call.totals and call.totals.failed:
            raise self._refusal("error_result", f"its totals report a failure: {call.totals}")
        if call.totals and not call.totals.passed:
            raise self._refusal("no_tests", f"no test passed in it: {call.totals}")
        self._refuse_outdated(call)
        satisfies = list(self._proven)
        command = blank_secrets(call.command)
        if self._is_fresh(call) and call.command and command == call.command:
            # So that it also counts if this very line is made a required command later.
            own = call.command.strip()
            if isinstance(commands.fit(self._project, call, own), Fit):
                satisfies.append(javascript.shorten(own, _MAX_COMMAND_UNITS))
        return Verified(
            proof=self._freeze(call, command, tuple(dict.fromkeys(satisfies))),
            lineage=call.in_log.lineage if call.in_log else (),
            checkout=self._citation.checkout,
            warnings=self._warnings,
        )

    def _successful_call(self) -> Call:
        citation = self._citation
        if citation.no_log:
            is_foreign = isinstance(citation.no_log, UnusableFile)
            raise self._refusal("unknown_log" if is_foreign else "missing", citation.no_log.reason)
        call = citation.call
        if call is None and citation.is_among_runs:
            why = "no hook or `lifeloop run` recorded one. To cite a log, give its session_id"
            raise self._refusal("missing", why)
        if call is None:
            raise self._refusal("missing", "the log holds no such call")
        if call.outcome == "unknown":
            raise self._refusal("missing", _unknown_end(call))
        if call.outcome == "failed":
            raise self._refusal("error_result", f"call {call.call_id} failed")
        if call.command and not (call.totals or call.is_run):
            call = replace(call, totals=totals_in(self._project, call, _output_of(call)))
        return call

    def _refuse_misfit(self, call: Call, *, allow_others: bool) -> None:
        if self._proven:
            return
        misfits = {each: fit for each, fit in self._fits.items() if isinstance(fit, Misfit)}
        for command, misfit in misfits.items():
            if misfit.verdict == "masked_status" or not allow_others:
                raise self._refusal(misfit.verdict, misfit.why, command)
            if misfit.did_run:
                self._warn(misfit.verdict, f"This does not prove {_quoted(command)}: {misfit.why}")
        if not call.command:
            return
        masked = commands.masked_command(self._project, call, self._reference.match)
        if masked or call.hid_failure:
            wanted = self._likeliest_command() or masked
            raise self._refusal("masked_status", commands.MASKED.why, wanted)

    def _refuse_outdated(self, call: Call) -> None:
        """An older success never stands in for what came after it."""
        if self._citation.may_be_outdated:
            why = "a later line of the log cannot be read, and may tell of a failure"
            raise self._refusal("missing", why)
        for command in self._proven:
            # A later success was not cited, and so is unjudged: it clears no failure before it.
            for later in latest_first(self._citation.latest[command]):
                if later.call_id == call.call_id or not later.is_after(call):
                    continue
                if later.went_wrong:
                    why = f"the command has failed since, in {later.call_id}"
                    raise self._refusal("error_result", why, command)
                if later.outcome == "unknown":
                    raise self._refusal("missing", _unknown_end(later), command)

    def _is_fresh(self, call: Call) -> bool:
        """False, with a warning, if other files were tested. For a required command, a refusal."""
        checkout, fits = self._citation.checkout, self._proven.values()
        places = [fit.place for fit in fits]
        if not places and call.command:
            places = [commands.place_of_line(self._project, call)]
        goes_on, unchecked = any(fit.goes_on for fit in fits), None
        for ran_in in {place.checkout or checkout for place in places} or {checkout}:
            doubt = freshness(self._checkouts, call, ran_in, checkout, goes_on=goes_on)
            if isinstance(doubt, Stale):
                if self._proven:
                    raise self._refusal("stale", str(doubt), files=doubt.named)
                self._warn("stale", f"Call {call.call_id} may no longer hold: {doubt}")
                return False
            unchecked = unchecked or doubt
        if unchecked:
            message = f"Whether files changed after the call is unchecked: {unchecked.why}"
            self._warn("unchecked", message)
        return True

    def _warn(self, name: str, message: str) -> None:
        self._warnings.append(Diagnostic(warning=name, message=printable(message)))

    def _freeze(self, call: Call, command: str, satisfies: tuple[str, ...]) -> Proof:
        """The proof, which holds no secret. `command` is the call's own, blanked."""
        # Beside the rest of the command, a hash of the real one would confirm a guessed password.
        logged = call.in_log if command == call.command else None
        try:
            given = load(logged.input) if logged else {"command": command}
            encoded_input = javascript.stringify(given).encode()
        except RecursionError:
            raise self._refusal("missing", "its input is nested too deeply to record") from None
        excerpt = _excerpt(call, command)
        command = command.strip()
        if BLANK in command or BLANK in excerpt:
            message = f"What looks like a secret in call {call.call_id} was stored as {BLANK}"
            self._warn("secret_blanked", message)
        return Proof(
            tool_use_id=call.call_id,
            session_id=call.session_id,
            tool_name=call.tool_name,
            input_hash=f"sha256:{hashlib.sha256(encoded_input).hexdigest()}",
            result_digest=excerpt,
            verified_at=iso_time(self._checkouts.context.clock()),
            command=javascript.shorten(command, _MAX_COMMAND_UNITS) if command else None,
            satisfies=satisfies,
            totals=str(call.totals) if call.totals else None,
        )

    def _refusal(
        self, verdict: str, why: str, wanted: str | None = None, **fields: object
    ) -> EvidenceRejected:
        """Says what ran, what was wanted, and what to run instead, in words and as fields."""
        reference, call = self._reference, self._citation.call
        ran = call.command.strip() if call and call.command else None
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
            tool_use_id=reference.tool_use_id or (call.call_id if call else None),
            ran=ran and javascript.shorten(ran, _MAX_COMMAND_UNITS),
            wanted=wanted and javascript.shorten(wanted, _MAX_COMMAND_UNITS),
            run_instead=run_instead and javascript.shorten(run_instead, _MAX_COMMAND_UNITS),
            **fields,
        )

    def _likeliest_command(self) -> str | None:
        """The required command that the reference was most likely cited for."""
        match = self._reference.match
        meant = sorted((each for each in self._fits if match and match.strip() in each), key=len)
        only = list(self._fits) if len(self._fits) == 1 else []
        return next(iter([*self._proven, *meant, *only]), None)

    def _from_the_top(self, wanted: str) -> str:
        """A line that would prove `wanted` if it were cited in the same way."""
        call, checkout = self._citation.call, self._citation.checkout
        call = call if call and call.command else None
        command, shell = wanted, call.shell if call else USUAL_SHELL
        recorded = under_lifeloop_run(wanted, shell)
        if self._citation.no_log or self._citation.may_be_outdated or self._citation.is_among_runs:
            command = recorded
        elif call and call.was_rewritten:  # The same hook will rewrite the next line too.
            is_piped = shell == "sh" and self._fits.get(wanted) is commands.MASKED
            command = f"set -o pipefail; {wanted}" if is_piped else recorded
        if call and wanted in self._fits and commands.may_have_left(self._project, call, checkout):
            return in_folder(printable(checkout), command, shell)
        return command


def _unknown_end(call: Call) -> str:
    if call.has_ended:
        return f"the log does not say how call {call.call_id} ended, as for one in the background"
    return f"call {call.call_id} has not ended. Cite it from a later call, once it has"


def _quoted(command: str) -> str:
    return f"`{javascript.shorten(command, _MAX_QUOTED_UNITS)}`"


def _output_of(call: Call) -> str:
    """A result's text, whether it is a string or a list of blocks."""
    content = load(call.in_log.output) if call.in_log else call.output
    if isinstance(content, list):
        blocks = [each for each in content if isinstance(each, dict) and each.get("type") == "text"]
        content = "\n".join(each["text"] for each in blocks if isinstance(each.get("text"), str))
    return javascript.well_formed(content) if isinstance(content, str) else ""


def _excerpt(call: Call, command: str) -> str:
    """The end of a command's output, where it sums up; or the start of any other call's."""
    output = _output_of(call).strip(javascript.WHITESPACE)
    # For CrewHaus's own logs the excerpt is just what it would have written.
    if not call.command or is_native_id(call.session_id):
        excerpt = javascript.collapse(blanked_part(output, 0, _EXCERPTED_CHARS))
        return javascript.shorten(excerpt, _EXCERPT_UNITS)
    ending = blanked_part(output, max(len(output) - _EXCERPTED_CHARS, 0), len(output))
    ending = javascript.collapse(without_colours(ending))[-_EXCERPT_UNITS // 2 + 10 :]
    excerpt = f"$ {javascript.shorten(command, _EXCERPT_UNITS // 2)} → {ending}"
    return javascript.shorten(javascript.collapse(excerpt), _EXCERPT_UNITS)
