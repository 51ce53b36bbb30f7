"""One goal's part of the board: which group each todo is in, and why.

Invariant: a todo is in exactly one group. Every todo is judged, so the counts are true, but only
the first few of each group are described in full.
"""

import os
from collections import defaultdict
from collections.abc import Mapping
from heapq import nsmallest

from msgspec import Struct

from lifeloop.work.rules import turns
from lifeloop.work.rules.claiming import overlap
from lifeloop.work.rules.dependencies import some_of
from lifeloop.work.rules.states import is_finished
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.stored import StoredTodo
from lifeloop.work.views.listings import holder_of
from lifeloop_protocol.work.board import BoardItem, GetBoard, GoalProgress, Group, Why
from lifeloop_protocol.work.goals import Agent
from lifeloop_protocol.work.todos import Landing

MAX_TEXT_CHARS = 300
MAX_IDS_NAMED = 5

# For each cause, its group and its precedence there. Equals go by priority and age.
PLACES: dict[Why, tuple[Group, int]] = {
    "question": ("needs_you", 0),
    "gate": ("needs_you", 1),
    "sign_off": ("needs_you", 2),
    "user_todo": ("needs_you", 3),
    "effect_in_doubt": ("suspect", 0),
    "vanished": ("suspect", 1),
    "check_failed": ("suspect", 1),
    "session_ended": ("suspect", 2),
    "holder_quiet": ("suspect", 2),
    "lease_lapsed": ("suspect", 2),
    "gate_rejected": ("suspect", 3),
    "no_change": ("suspect", 4),
    "outside_files": ("suspect", 4),
    "unmerged": ("to_merge", 0),
    "leased": ("working", 0),
    "ready": ("ready", 0),
    "blocked": ("waiting", 0),
    "dependency": ("waiting", 1),
    "write_scope": ("waiting", 1),
    "deferred": ("waiting", 2),
    "done": ("finished", 0),
    "retired": ("finished", 0),
}
_HOLDING_OTHERS: set[Why] = {"question", "gate", "gate_rejected", "vanished"}


class FailedCheck(Struct, frozen=True):
    """A command that proved a todo, and whose latest attempt since then has failed."""

    reason: str
    proven_revision: int


class GoalBoard(Struct):
    progress: GoalProgress
    counts: dict[Group, int]
    items: dict[Group, list[BoardItem]]


def goal_board(
    goal: GoalTx,
    todos: list[StoredTodo],
    request: GetBoard,
    failed: Mapping[str, FailedCheck],
    landings: Mapping[str, Landing],
) -> GoalBoard:
    """The first items of each group, and the counts. The mappings are by the id of the todo."""
    judge = _Judge(goal, todos, request.quiet_s, failed, landings)
    words = (request.matching or "").casefold().split()
    placed: dict[Group, list[tuple[int, int, str]]] = defaultdict(list)
    for todo in judge.todos.values():
        if words and not _has_words(todo, words):
            continue
        why, _ = judge.cause(todo)
        group, precedence = PLACES[why]
        order = -todo.revision if group == "finished" else todo.rank
        placed[group].append((precedence, order, todo.todo_id))
    items = {
        group: [judge.item(todo_id) for *_, todo_id in nsmallest(request.limit, entries)]
        for group, entries in placed.items()
        if group != "finished" or request.include_finished
    }
    counts = {group: len(entries) for group, entries in placed.items()}
    return GoalBoard(_progress(goal, judge.todos), counts, items)


def last_seen(goal: GoalTx, todo: StoredTodo) -> float | None:
    """When the holder of its lease, live or lapsed, was last known to be at work."""
    if todo.lease is None:
        return None
    if todo.lease.seen_at is not None:
        return todo.lease.seen_at
    # A lease from an older release does not say, so the todo's last change stands in.
    changes = goal.events(todo.revision - 1, 1)
    return changes[0].recorded_at_epoch_s if changes else None


def is_quiet(goal: GoalTx, todo: StoredTodo, quiet_s: int) -> bool:
    """Whether its holder has been unseen for that long."""
    seen_at = last_seen(goal, todo)
    return seen_at is not None and goal.now - seen_at >= quiet_s


def _has_words(todo: StoredTodo, words: list[str]) -> bool:
    holder = todo.lease.agent_id if todo.lease else todo.finished_by or ""
    searched = f"{todo.todo_id} {holder} {todo.host or ''} {todo.text}".casefold()
    return all(word in searched for word in words)


def _progress(goal: GoalTx, todos: Mapping[str, StoredTodo]) -> GoalProgress:
    statuses = [todo.status for todo in todos.values() if not todo.is_gate]
    return GoalProgress(
        goal_id=goal.id,
        objective=_shortened(goal.stored.objective),
        revision=goal.revision,
        done=statuses.count("done"),
        total=len(statuses) - statuses.count("superseded"),
        quota_slots=goal.stored.quota_slots,
        slots_left=turns.slots_left(goal),
        agent_ids=[agent.agent_id for agent in goal.records(Agent)],
    )


class _Judge:
    """Knows enough of one goal to say why each todo is where it is."""

    def __init__(
        self,
        goal: GoalTx,
        todos: list[StoredTodo],
        quiet_s: int,
        failed: Mapping[str, FailedCheck],
        landings: Mapping[str, Landing],
    ) -> None:
        self.todos = {todo.todo_id: todo for todo in todos}
        self._landings = landings
        self._vanished = {name for name, each in landings.items() if each.state == "vanished"}
        self._held_back = {each for name in self._vanished for each in goal.dependent_ids(name)}
        self._goal = goal
        self._quiet_s = quiet_s
        self._failed = failed
        self._in_doubt = {turn.todo_id: turn for turn in turns.effects_in_doubt(goal)}
        self._scoped_leases = [todo for todo in goal.leased() if todo.write_scopes]
        self._rivals: dict[tuple[str, ...], StoredTodo | None] = {(): None}

    def cause(self, todo: StoredTodo) -> tuple[Why, str]:
        """The gravest that applies, and the start of its words, which a screen may cut short."""
        if turn := self._in_doubt.get(todo.todo_id):
            began = f"effect in doubt: {turn.agent_id} began it in {turn.turn_id}"
            return "effect_in_doubt", f"{began}, and nobody has recorded whether it happened"
        if todo.status == "superseded":
            by = todo.superseded_by
            return "retired", f"superseded by {by}" if by else "cancelled"
        if todo.status == "done" and todo.todo_id in self._vanished:
            return "vanished", landing_in_words(self._landings[todo.todo_id])
        failed = self._failed.get(todo.todo_id)
        # Once the todo has been reopened, the failure is in hand.
        if failed and failed.proven_revision >= todo.reworded_revision:
            return "check_failed", failed.reason
        if todo.status == "open":
            return self._cause_if_open(todo)
        note = f": {todo.note}" if todo.note else ""
        if todo.is_gate and todo.status == "blocked":
            return "gate_rejected", f"rejected by {todo.finished_by or 'an operator'}{note}"
        if todo.status != "done":
            return todo.status, f"{todo.status}{note}"
        if (changes := todo.changes) and not todo.accepted_by:
            if todo.commands and (changes.no_change_reason or not changes.file_count):
                excuse = changes.no_change_reason or "no reason was given"
                return "no_change", f"changed nothing: {excuse}"
            if changes.outside:
                return "outside_files", f"outside its files: {', '.join(changes.outside)}"
        landing = self._landings.get(todo.todo_id)
        if landing and landing.state != "landed":
            return "unmerged", landing_in_words(landing)
        by = f" by {todo.finished_by}" if todo.finished_by else ""
        return "done", f"approved{by}{note}" if todo.is_gate else f"done{by}"

    def _cause_if_open(self, todo: StoredTodo) -> tuple[Why, str]:
        if todo.asked_by:
            return "question", f"{todo.asked_by} asks"
        if todo.is_gate:
            return "gate", "to approve"
        if todo.awaits_sign_off:
            return "sign_off", f"to sign off: {'; '.join(_to_sign_off(todo))}"
        if lease := todo.live_lease(self._goal.now):
            holder = _holder_in_words(todo, lease.agent_id)
            if lease.session_ended:
                return "session_ended", f"session ended: {holder}"
            if is_quiet(self._goal, todo, self._quiet_s):
                return "holder_quiet", f"{holder} has gone quiet"
            return "leased", holder
        if todo.waiting or todo.todo_id in self._held_back:
            return "dependency", "after"
        if todo.role == "user":
            return "user_todo", "yours to do"
        if todo.lease:
            return "lease_lapsed", f"{todo.lease.agent_id}'s lease ran out"
        if self._rival(todo):
            return "write_scope", "same files as"
        return "ready", f"assigned to {todo.assigned_to}" if todo.assigned_to else "free to claim"

    def _rival(self, todo: StoredTodo) -> StoredTodo | None:
        """A leased todo that could write the same files."""
        scopes = todo.write_scopes
        if scopes not in self._rivals:  # Many todos share their scopes.
            rivals = (each for each in self._scoped_leases if overlap(scopes, each.write_scopes))
            self._rivals[scopes] = next(rivals, None)
        return self._rivals[scopes]

    def item(self, todo_id: str) -> BoardItem:
        goal, todo = self._goal, self.todos[todo_id]
        why, reason = self.cause(todo)
        waits_on = self._waits_on(todo, why)
        # The rest of its words take a query, so only the todos that are listed get them.
        if why in ("dependency", "write_scope"):
            gone = ", whose work has vanished" if why == "dependency" and not todo.waiting else ""
            assigned = f"; assigned to {todo.assigned_to}" if todo.assigned_to else ""
            reason += f" {some_of(waits_on, MAX_IDS_NAMED)}{gone}{assigned}"
        elif why in _HOLDING_OTHERS and (held := goal.dependent_ids(todo_id)):
            reason += f"; holds {some_of(held, MAX_IDS_NAMED)}"
        return BoardItem(
            goal_id=goal.id,
            goal_revision=goal.revision,
            todo_id=todo_id,
            text=_shortened(todo.text),
            priority=todo.priority,
            state=todo.state(goal.now),
            why=why,
            reason=_shortened(reason),
            holder=holder_of(goal, todo),
            assigned_to=todo.assigned_to,
            checkout=todo.checkout,
            seen_at_epoch_s=last_seen(goal, todo),
            waits_on=waits_on[:MAX_IDS_NAMED],
            sign_offs=_to_sign_off(todo),
            host=todo.host,
            files=todo.changes.files if todo.changes else [],
            landing=self._landings.get(todo_id),
        )

    def _waits_on(self, todo: StoredTodo, why: Why) -> list[str]:
        if why == "write_scope" and (rival := self._rival(todo)):
            return [rival.todo_id]
        if not (todo.waiting or todo.todo_id in self._held_back):
            return []
        blockers = [self.todos[each] for each in self._goal.blocker_ids(todo.todo_id)]
        blockers.sort(key=lambda blocker: (not blocker.is_gate, blocker.number))
        return [
            blocker.todo_id
            for blocker in blockers
            if blocker.status != "done" or blocker.todo_id in self._vanished
        ]


def _holder_in_words(todo: StoredTodo, name: str) -> str:
    """By its host and its checkout. A name that a session was given says nothing to a person."""
    if todo.host:
        name = todo.host if name.startswith("agent-") else f"{name} ({todo.host})"
    return f"{name} in {os.path.basename(todo.checkout)}" if todo.checkout else name


def landing_in_words(landing: Landing) -> str:
    where = f"on {landing.branch}" if landing.branch else "on no branch"
    if landing.state == "vanished":
        return f"vanished; it was {'uncommitted ' if landing.uncommitted else ''}{where}"
    if landing.state == "unknown":
        return f"not known to have landed{f'; was {where}' if landing.branch else ''}"
    if landing.uncommitted:
        return f"uncommitted, {where}"
    return f"would conflict, {where}" if landing.conflicts else where


def _to_sign_off(todo: StoredTodo) -> list[str]:
    if is_finished(todo):
        return []
    unsigned = [statement for statement, signer in todo.sign_offs.items() if not signer]
    # If it waits though all are signed, they were signed for other files.
    return list(todo.sign_offs) if todo.awaits_sign_off and not unsigned else unsigned


def _shortened(text: str) -> str:
    return text if len(text) <= MAX_TEXT_CHARS else f"{text[:MAX_TEXT_CHARS]}…"
