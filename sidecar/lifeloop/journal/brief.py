"""What the family tells the others. Its store is imported only once there is a journal."""

import os
from collections.abc import Collection
from typing import TYPE_CHECKING

from msgspec import Struct

from lifeloop.core.context import Context
from lifeloop.project.locate import Project
from lifeloop.system.shell import Shell
from lifeloop_protocol.errors import printable
from lifeloop_protocol.evidence import Outcome

if TYPE_CHECKING:
    from lifeloop.core.brief_contract import BriefDraft
    from lifeloop.evidence.neighbours import Run
    from lifeloop_protocol.resume import Kind

MAX_LATEST_COMMANDS = 200


class RecordedCall(Struct, frozen=True, kw_only=True):
    """A shell call that a hook recorded. Its command has had its secrets blanked."""

    session_id: str
    call_id: str
    command: str
    cwd: str | None
    outcome: Outcome
    hid_failure: bool
    shell: Shell
    ended_at_epoch_s: float


def _has_journal(context: Context) -> bool:
    return os.path.lexists(f"{context.settings.state_dir}/journal.db")


def add_session(
    context: Context,
    draft: "BriefDraft",
    project: Project,
    session_id: str | None,
    *,
    kinds: "Collection[Kind]",
) -> None:
    """Add a session's words, plan and failures, or those of the checkout's last session."""
    if context.settings.keeps_journal and _has_journal(context):
        from lifeloop.journal.session_items import add_items

        add_items(context, draft, project, session_id, kinds)


def latest_commands(context: Context, project: Project, since_epoch_s: float) -> list[RecordedCall]:
    """The checkout's shell calls since a time, in any session, the latest first."""
    if not _has_journal(context):
        return []
    from lifeloop.journal import details, store

    with store.database(context).read() as tx:
        entries = store.select(
            tx,
            "checkout = ? AND kind = 'command' AND at_ms >= ?"
            " ORDER BY at_ms DESC, number DESC LIMIT ?",
            printable(project.checkout),
            max(int(since_epoch_s * 1000), store.kept_since_ms(context)),
            MAX_LATEST_COMMANDS,
        )
        return [
            RecordedCall(
                session_id=entry.session_id,
                call_id=entry.key,
                command=entry.text,
                cwd=about.cwd,
                outcome=about.outcome,
                hid_failure=about.hid_failure,
                shell=about.shell,
                ended_at_epoch_s=entry.at_ms / 1000,
            )
            for entry in entries
            for about in [details.command_details(entry.details)]
        ]


def runs_of(context: Context, project: Project) -> "list[Run]":
    """The runs in all of the project's checkouts, the latest first."""
    if not _has_journal(context):
        return []
    from lifeloop.journal import run_entries

    return run_entries.runs_of(context, project)
