"""The records of `lifeloop run`, as entries. They are filed as one session of each project."""

import msgspec
from msgspec.structs import replace

from lifeloop.core.context import Context
from lifeloop.evidence.neighbours import Run
from lifeloop.journal import details, store
from lifeloop.journal.recording import MAX_COMMAND_CHARS, kept_text, place_of
from lifeloop.journal.store import Entry
from lifeloop.project.locate import Project
from lifeloop_protocol.errors import printable
from lifeloop_protocol.evidence import RUNS_SESSION_ID

MAX_RUNS_READ = 1000

decode_run = msgspec.json.Decoder(Run).decode


def save_run(context: Context, project: Project, run: Run) -> None:
    """Add a run or replace its earlier record. Its command and output must have no secrets."""
    place = place_of(context, project, RUNS_SESSION_ID, "run", run.run_id)
    about = details.encode(replace(run, output_end=""))
    command = kept_text(run.command, MAX_COMMAND_CHARS)
    store.save(context, Entry(*place, command, run.output_end, details=about))


def runs_of(context: Context, project: Project) -> list[Run]:
    """The latest first."""
    with store.database(context).read() as tx:
        entries = store.select(
            tx,
            f"{store.OF_SESSION} AND at_ms >= ? ORDER BY at_ms DESC, number DESC LIMIT ?",
            *(printable(project.repository), RUNS_SESSION_ID, "run"),
            *(store.kept_since_ms(context), MAX_RUNS_READ),
        )
        return [replace(decode_run(each.details), output_end=each.output) for each in entries]
