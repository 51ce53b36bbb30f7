"""Notes the files that a command ran on, for `lifeloop run` and for a check that a hook sees."""

import os
import shlex
from collections.abc import Sequence

from msgspec.structs import replace

from lifeloop.core.context import Context
from lifeloop.formats.secrets import blank_secrets, blanked_part
from lifeloop.journal.recording import Recorder
from lifeloop.project.changes import differing
from lifeloop.project.content import Content
from lifeloop.project.locate import Project, find_project
from lifeloop.proof.checkouts import Checkouts
from lifeloop.proof.commands import place_of_line
from lifeloop.shell.call import Call, Totals
from lifeloop.shell.lines import runs_under_lifeloop
from lifeloop.shell.totals import totals_of
from lifeloop.system.paths import abspath
from lifeloop.system.shell import USUAL_SHELL
from lifeloop_protocol.errors import printable
from lifeloop_protocol.evidence import RUNS_SESSION_ID

MAX_CHANGES_KEPT = 20
# How much of the end of an output is searched for totals, and how much is kept.
OUTPUT_READ_BYTES, OUTPUT_KEPT_BYTES = 128_000, 4096


def with_its_files(context: Context, project: Project, call: Call) -> tuple[Call, Project]:
    """A check that has just ended, with its totals and its checkout's digest; and that checkout."""
    checkout = place_of_line(project, call).checkout or project.checkout
    call = replace(call, checkout=checkout, is_check=True, totals=totals_in(call, call.output))
    # A failure counts whatever its files were, and a run takes its own digests.
    if not (call.went_wrong or runs_under_lifeloop(call)):
        content = Checkouts(context, project, takes_digest=True).content(checkout)
        call.content_after = content.digest if isinstance(content, Content) else None
    return call, Project(checkout, project.repository)


def totals_in(call: Call, output: str) -> Totals | None:
    """A pipe may have cut the output short, and so may the host."""
    is_cut = "|" in call.command or "truncated" in output or len(output) >= OUTPUT_READ_BYTES
    return totals_of(output, is_whole=not is_cut)


class Recording:
    """One run. It is saved as it starts too, so that one which is killed hides older passes."""

    def __init__(self, context: Context, arguments: Sequence[str]) -> None:
        self._context = context
        self._project = find_project(None)
        self._before = self._read_content()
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
        run = self._run
        run.ended_at_epoch_s = self._context.clock()
        run.exit_status = exit_status
        run.totals = totals_in(run, output_end.decode(errors="replace"))
        run.output = _without_secrets(output_end[-OUTPUT_KEPT_BYTES:])
        before, after = self._before, self._read_content()
        if before and after:
            run.content_after = after.digest
            # What a command leaves behind is untracked, and is no reason to doubt it.
            changed = [name for name in differing(before, after) if before.is_tracked(name)]
            run.changed_meanwhile = tuple(map(printable, changed[:MAX_CHANGES_KEPT]))
        self._save()

    def _save(self) -> None:
        recorder = Recorder(self._context, self._project, RUNS_SESSION_ID)
        recorder.record(recorder.call(self._run))

    def _read_content(self) -> Content | None:
        checkouts = Checkouts(self._context, self._project, takes_digest=True)
        content = checkouts.content(self._project.checkout)
        return content if isinstance(content, Content) else None


def _without_secrets(output_end: bytes) -> str:
    """A line that has lost its start is dropped, since that may have marked a secret."""
    text = output_end.decode(errors="replace")
    start = 0
    if len(output_end) >= OUTPUT_KEPT_BYTES:
        start = text.rstrip().find("\n") + 1 or len(text) * 3 // 4
    return blanked_part(text, start, len(text))
