"""The journal's part in `resume`: what was said, now and before, and what came of it."""

import os
from collections.abc import Collection
from itertools import chain, filterfalse, islice

from lifeloop.core.binding import Named
from lifeloop.core.brief_contract import BriefDraft
from lifeloop.core.clock import iso_time, milliseconds
from lifeloop.core.context import Context
from lifeloop.formats.secrets import blank_secrets
from lifeloop.journal import store, writing
from lifeloop.journal.memory.choosing import Chooser, words_between
from lifeloop.journal.memory.conversation import Conversation, memory_of
from lifeloop.journal.memory.failures import add_failures
from lifeloop.journal.memory.listing import summary_of
from lifeloop.journal.memory.quoting import Quoter, chosen_words
from lifeloop.journal.sessions import read_session
from lifeloop.journal.store import END_OF_TIME_MS, IS_PINNED_FOR, NEWEST_FIRST
from lifeloop.journal.wording import REMARK, is_question, shortened
from lifeloop.project.git_layout import head_of
from lifeloop.project.locate import Project
from lifeloop_protocol.errors import printable
from lifeloop_protocol.resume import Kind

# About how much of the user's words is offered: the reader's own; the last session's, to a new one;
# those from before the reader began; and those of other sessions since.
_OWN_CHARS, _LAST_SESSIONS_CHARS = 9000, 500
_EARLIER_CHARS, _MEANWHILE_CHARS = 3200, 1500
_AFTER_COMPACTION_CHARS = 2500
_MAX_RECENT_SESSIONS = 5
_MAX_PINS = 200
_MAX_PLAN_LINES = 30
_MAX_COMMITS, _MAX_FILES = 5, 6
_MAX_ROWS_READ = 200
_PLAN_RANKS = {"in_progress": 1, "pending": 2, "completed": 3}
_commits_made = Named("lifeloop.project.git.commits_made")


def add_memory(
    context: Context,
    draft: BriefDraft,
    project: Project,
    session_id: str | None,
    kinds: Collection[Kind],
) -> None:
    """Add the project's memory. A session that has said nothing yet takes over from the last."""
    if not (context.settings.keeps_journal and store.database(context).exists()):
        return
    with memory_of(context, project) as memory:
        if count := len(writing.waiting(context)):
            draft.add_damage("journal", f"{count} write(s) have yet to be stored, and are left out")
        own = Conversation(memory, printable(session_id or ""))
        record = read_session(context, session_id)
        began_ms = milliseconds(record.started_at_epoch_s)
        if own.first:
            began_ms = min(began_ms or END_OF_TIME_MS, own.first.at_ms)
        # What is dated in the future was said under a wrong clock, unless this one is wrong.
        limits_ms = [began_ms] if began_ms else [milliseconds(context.clock()), END_OF_TIME_MS]
        latest = _latest_sessions(own, printable(project.checkout), limits_ms)
        last = next(chain(filterfalse(_is_aside, latest), latest), None)
        # Some hosts send the first prompt while they are still asking for the brief.
        has_begun = own.first and own.ends and own.ends[0] != own.ends[1]
        speaker = own if has_begun or not last else last
        if {"pin", "quotation", "session", "prompt"}.intersection(kinds):
            cleared_ms = milliseconds(record.cleared_since_s)
            _add_words(draft, own, last, began_ms or END_OF_TIME_MS, cleared_ms)
        # What the last session left open stays, until this one has a plan or a pass of its own.
        sessions = {own: "", last: ", earlier session"} if last else {own: ""}
        head = head_of(project.checkout)
        if "standing" in kinds:
            _add_standing(draft, project.checkout, head, speaker, is_own=speaker is own)
            if speaker is last and last is not latest[0] and (reply := latest[0].latest("reply")):
                label = "the agent's last answer, to a side question since"
                draft.add("standing", label, _ends_of(reply.text, 300))
        if "host_plan" in kinds:
            _add_plans(draft, sessions, speaker)
        if "failure" in kinds:
            add_failures(draft, memory.tx, sessions, head[0])


def _latest_sessions(own: Conversation, checkout: str, limits_ms: list[int]) -> list[Conversation]:
    """The checkout's last few sessions, the latest first. Scripted runs are the last resort."""
    condition = (
        "checkout = ? AND is_scripted = ? AND kind = 'prompt' AND weight > 0 AND at_ms <= ?"
        f" ORDER BY {NEWEST_FIRST} LIMIT {_MAX_ROWS_READ}"
    )
    for is_scripted in (0, 1):
        for until_ms in limits_ms:
            arguments = checkout, is_scripted, until_ms
            rows = own.memory.rows("session_id", "journal_requests", condition, *arguments)
            names = dict.fromkeys(row[0] for row in rows if row[0] not in own.lineage)
            latest = islice(names, _MAX_RECENT_SESSIONS)
            if sessions := [Conversation(own.memory, name) for name in latest]:
                return sessions
    return []


def _is_aside(session: Conversation) -> bool:
    telling = [each for each in session.words if each.weight]
    has_worked = any(session.agents_rows(kind, 1) for kind in ("edit", "plan", "approved_plan"))
    return not has_worked and len(telling) <= 3 and all(is_question(each.start) for each in telling)


def _add_words(
    draft: BriefDraft, own: Conversation, last: Conversation | None, began_ms: int, cleared_ms: int
) -> None:
    """What came before the reader is chosen as it was at its start, so it loses none of that."""
    memory, inherited_ms = own.memory, cleared_ms or began_ms
    earlier = words_between(memory, 0, inherited_ms)
    meanwhile = own.without_other_branches(words_between(memory, inherited_ms, END_OF_TIME_MS))
    pins = memory.words("journal_pins", IS_PINNED_FOR, memory.repository)[:_MAX_PINS][::-1]
    chooser = Chooser(memory, earlier + meanwhile + pins + own.words + (last.words if last else []))
    quoter = Quoter(draft, memory, chooser)
    quoter.add_pins(pins)

    lasting = chooser.lasting(own.without_other_branches(earlier), _EARLIER_CHARS)
    if own.first or not last:
        quoter.add_session(own, chosen_words(own, _OWN_CHARS), "prompt")
    if last:
        inherited = [*chosen_words(last, _LAST_SESSIONS_CHARS), *lasting]
        if own.first:  # This context has lost much, and so is told more than a new one.
            inherited += chosen_words(last, _AFTER_COMPACTION_CHARS)
        kind: Kind = "quotation" if own.first else "prompt"
        quoter.add_session(last, inherited, kind, f"{_last_active(last)} UTC")
    firm = [each for each in meanwhile if each.level > REMARK and not quoter.has(each)]
    lasting |= chooser.lasting(firm, _MEANWHILE_CHARS)
    for rank, (words, sessions) in enumerate(lasting.items()):
        quoter.add_quotation(words, rank, sessions)

    # One that began beside the reader has a task of its own, which the reader must not take up.
    before = (each.session_id for each in [*meanwhile, *earlier] if each.at_ms < began_ms)
    shown = own.lineage | (last.lineage if last else {})
    others = (name for name in dict.fromkeys(before) if name not in shown)
    for rank, name in reversed(list(enumerate(islice(others, _MAX_RECENT_SESSIONS)))):
        _add_recent(draft, quoter, Conversation(memory, name), rank)
    quoter.finish()


def _last_active(session: Conversation) -> str:
    return iso_time(session.ends[1].at_ms / 1000)[:16].replace("T", " ") if session.ends else ""


def _add_recent(draft: BriefDraft, quoter: Quoter, session: Conversation, rank: int) -> None:
    if (summary := summary_of(session)) and session.task:
        label = _last_active(session) + (f", on {summary.branch}" if summary.branch else "")
        ended = f" → {shortened(summary.ended, 60)}" if summary.ended else ""
        offer = draft.add("session", label, shortened(summary.asked, 70) + ended, rank=rank)
        quoter.note_mention(session.task, offer)


def _add_standing(
    draft: BriefDraft, checkout: str, head: tuple[str, str], session: Conversation, *, is_own: bool
) -> None:
    if not session.ends:
        return
    (first, last), (branch, commit) = session.ends, head
    whose = "" if is_own else ", earlier session"
    if branch := branch or last.branch:
        was = "" if last.branch in ("", branch) else f" (the session was last on {last.branch})"
        draft.add("standing", "branch", printable(branch) + was)
    if commit != first.commit_id:
        until_s = END_OF_TIME_MS if is_own else last.at_ms / 1000
        commits = _commits_made(checkout, first.at_ms // 1000, until_s)
        lines = [shortened(blank_secrets(line), 100) for line in commits]
        _add_list(draft, f"commits{whose}", lines, _MAX_COMMITS, "; ")
    paths = (row[0] for row in session.agents_rows("edit", _MAX_ROWS_READ, "text"))
    inside = [printable(path) for path in dict.fromkeys(paths) if not os.path.isabs(path)]
    _add_list(draft, f"changed files{whose}", inside, _MAX_FILES, ", ")
    if reply := session.latest("reply"):
        label = "the agent's last answer" + ("" if is_own else " in that earlier session")
        offer = draft.add("standing", label, _ends_of(reply.text, 300), rank=-1)
        offer.fuller = [_ends_of(reply.text, 1500 if is_own else 400)]


def _add_list(draft: BriefDraft, label: str, names: list[str], limit: int, between: str) -> None:
    more = f" and {len(names) - limit} more" if names[limit:] else ""
    if names:
        draft.add("standing", label, between.join(names[:limit]) + more, rank=1)


def _ends_of(text: str, max_chars: int) -> str:
    text = text.strip()
    if len(text) <= max_chars:
        return text
    return f"{text[: max_chars * 2 // 3]} […] {text[-max_chars // 3 :]}"


def _add_plans(draft: BriefDraft, sessions: dict[Conversation, str], speaker: Conversation) -> None:
    """Add the latest todo list, and the plan that the user approved."""
    plan, approved = (
        next((found for each in sessions if (found := each.latest(kind))), None)
        for kind in ("plan", "approved_plan")
    )
    ends = {name: end for each, end in reversed(sessions.items()) for name in each.lineage}
    lines = [each for each in plan.plan_lines() if each.status != "cancelled"] if plan else []
    is_finished = bool(lines) and all(line.status == "completed" for line in lines)
    is_inherited = bool(plan and ends[plan.session_id] and not sessions[speaker])
    if approved and (approved.session_id in speaker.lineage or (is_inherited and not is_finished)):
        label = f"the plan that the user approved{ends[approved.session_id]}"
        offer = draft.add("host_plan", label, shortened(approved.text, 200))
        if not (is_finished and plan and plan.at_ms >= approved.at_ms):
            offer.fuller = [_ends_of(approved.text, 300 if ends[approved.session_id] else 2000)]
    if not plan or (is_inherited and is_finished):
        return
    if is_finished:
        label = f"all {len(lines)} completed{ends[plan.session_id]}"
        draft.add("host_plan", label, shortened("; ".join(line.text for line in lines), 120))
        return
    kept = sorted(lines, key=lambda line: _PLAN_RANKS[line.status])[:_MAX_PLAN_LINES]
    draft.unread["host_plan"] += len(lines) - len(kept)
    for line in (line for line in lines if line in kept):
        rank = -1 if line is kept[0] else _PLAN_RANKS[line.status]
        draft.add("host_plan", line.status + ends[plan.session_id], line.text, rank=rank)
