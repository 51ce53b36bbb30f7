"""Notes the files that a command ran on, for `lifeloop run` and for a check that a hook sees."""

import os
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from lifeloop.core.context import Context
from lifeloop.formats.secrets import blank_secrets, blanked_part
from lifeloop.journal.recording import Recorder
from lifeloop.project.content import Content
from lifeloop.project.locate import Project, find_project
from lifeloop.proof.checkouts import Checkouts
from lifeloop.proof.commands import place_of, place_of_line
from lifeloop.shell.call import Call, Totals
from lifeloop.shell.lines import parts_in, runs_under_lifeloop
from lifeloop.shell.outputs import READ_CHARS, last_summary, totals_of
from lifeloop.shell.parts import Part
from lifeloop.shell.runners import run_of
from lifeloop.storage.files import read_text
from lifeloop.system.paths import abspath, join_path
from lifeloop.system.shell import USUAL_SHELL
from lifeloop_protocol.errors import UnusableFile, printable
from lifeloop_protocol.evidence import RUNS_SESSION_ID
from lifeloop_protocol.limits import MIB

_MAX_CHANGES_KEPT = 20
_SAYS_IDLE = r"(?m)^g?make: (?:Nothing to be done for |(?=.* is up to date))\W(?:tests?|check)\W"
_SILENT = {"-s", "--silent", "--quiet"}
# How much of the end of an output is kept.
_OUTPUT_KEPT_BYTES = 4096


def with_its_files(context: Context, project: Project, call: Call) -> tuple[Call, Project]:
    """A check that has just ended, with its totals and its checkout's digest; and that checkout."""
    checkout = place_of_line(project, call).checkout or project.checkout
    totals = totals_in(project, call, call.output)
    call = replace(call, checkout=checkout, is_check=True, totals=totals)
    # A failure counts whatever its files were, and a run takes its own digests.
    if not (call.went_wrong or runs_under_lifeloop(call)):
        content = _read_content(context, project, checkout)
        call.content_after = content.digest if content else None
    return call, Project(checkout, project.repository)


def totals_in(project: Project, call: Call, output: str) -> Totals | None:
    """How many tests a call ran, going by its output and by the runner that printed it."""
    # A pipe may have cut the output short, and so may the host.
    is_cut = "|" in call.command or "truncated" in output or len(output) >= READ_CHARS
    totals = totals_of(output, is_whole=not is_cut)
    if totals and totals.failed and _is_only_pytest(call):
        # Under `-s`, a test may print the summary of another run. Pytest's own comes last.
        return totals_of(last_summary(output), is_whole=True) or totals
    parts = parts_in(call) if "make" in call.command else None
    if any(_is_idle(project, call, part, output) for part in parts or ()):
        return Totals(0, 0, 0)
    return totals


def _is_only_pytest(call: Call) -> bool:
    """Whether the line ends in pytest, and all before that merely wraps it."""
    *wrappers, last = parts_in(call) or [Part()]
    run = run_of(last.words)
    wrapping_parts = last.wrappers - last.is_recorded  # `lifeloop run` is no part of its own.
    return bool(run and run.runner == "pytest" and wrapping_parts >= len(wrappers))


def _is_idle(project: Project, call: Call, part: Part, output: str) -> bool:
    """Whether it is a make that took a folder for its target."""
    run = run_of(part.words)
    if not (run and run.runner == "make" and _may_be_idle(part, run.arguments, output)):
        return False
    if any(word.startswith("-") for word in run.arguments):  # It may read another makefile.
        return False
    place = place_of(project, call.cwd, part.moves)
    folder = join_path(place.checkout or project.checkout, place.folder)
    makefile = ""
    for name in ("GNUmakefile", "makefile", "Makefile"):
        with suppress(UnusableFile):
            makefile += read_text(join_path(folder, name), MIB) or ""
    phony = " ".join(re.findall(r"(?m)^\.PHONY\s*:((?:.*\\\n)*.*)", makefile)).split()
    targets = {"test", "tests", "check"}.intersection(run.arguments).difference(phony)
    return any(os.path.lexists(join_path(folder, target)) for target in targets)


def _may_be_idle(part: Part, arguments: Sequence[str], output: str) -> bool:
    """Under `-s`, make does not say so, and any output may be that of another target."""
    if _SILENT.isdisjoint(part.words):
        return bool(re.search(_SAYS_IDLE, output))
    return not output.strip() or sum("=" not in word for word in arguments) > 1


def _read_content(context: Context, project: Project, checkout: str) -> Content | None:
    content = Checkouts(context, project, takes_digest=True).content(checkout)
    return content if isinstance(content, Content) else None


class Recording:
    """One run. It is saved as it starts too, so that one which is killed hides older passes."""

    def __init__(self, context: Context, arguments: Sequence[str]) -> None:
        self._context = context
        self._project = find_project(None)
        self._before = _read_content(context, self._project, self._project.checkout)
        self._run = Call(
            is_run=True,
            call_id=f"run-{os.urandom(6).hex()}",
            command=blank_secrets(os.fsencode(shlex.join(arguments)).decode(errors="replace")),
            cwd=printable(abspath(".")),
            shell=USUAL_SHELL,
            started_at_epoch_s=context.clock(),
            content_before=self._before.digest if self._before else None,
        )
        self._save()

    def finish(self, exit_status: int, output_end: bytes) -> None:
        run, project = self._run, self._project
        run.ended_at_epoch_s = self._context.clock()
        run.exit_status = exit_status
        run.totals = totals_in(project, run, output_end.decode(errors="replace"))
        run.output = _without_secrets(output_end[-_OUTPUT_KEPT_BYTES:])
        before, after = self._before, _read_content(self._context, project, project.checkout)
        if before and after:
            run.content_after = after.digest
            # What a command leaves behind is untracked, and is no reason to doubt it.
            changed = [name for name in before.differing_from(after) if before.is_tracked(name)]
            run.changed_meanwhile = tuple(map(printable, changed[:_MAX_CHANGES_KEPT]))
        self._save()

    def _save(self) -> None:
        recorder = Recorder(self._context, self._project, RUNS_SESSION_ID)
        recorder.record(recorder.call(self._run))


def _without_secrets(output_end: bytes) -> str:
    """A line that has lost its start is dropped, since that may have marked a secret."""
    text = output_end.decode(errors="replace")
    start = 0
    if len(output_end) >= _OUTPUT_KEPT_BYTES:
        start = text.rstrip().find("\n") + 1 or len(text) * 3 // 4
    return blanked_part(text, start, len(text))
