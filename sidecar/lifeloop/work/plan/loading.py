"""Brings a goal's todos into line with a plan's items.

Theory of operation

A todo remembers what the file last said of it, as `planned`. A load applies only the difference
between that and what the file says now, so whatever was changed elsewhere in the meantime stands.
A difference that is not applied is warned of and left out of `planned`, so the next load meets it
again.

The graph is worked out in memory and searched once for cycles, which keeps a load linear.
"""

import re
from collections import defaultdict
from functools import cache
from typing import Any

from msgspec.structs import replace

from lifeloop.work.plan.items import (
    MAX_COMMANDS,
    MAX_NOTE_CHARS,
    MAX_SCOPES,
    Item,
    Plan,
    quoted,
    wording,
)
from lifeloop.work.plan.matching import Matching, split_number
from lifeloop.work.plan.ordering import Blockers, blockers_of_items, find_cycles, past_cancelled
from lifeloop.work.rules.effects import in_doubt_on
from lifeloop.work.rules.states import is_finished, set_status
from lifeloop.work.rules.todos import new_todo, update_todo
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.stored import Planned, StoredTodo
from lifeloop_protocol.errors import BadRequest, Refusal
from lifeloop_protocol.work.plans import LoadPlan, PlanChange
from lifeloop_protocol.work.todos import UpdateTodo

MAX_IDS_NAMED = 10
_Texts = tuple[str, ...]
_ORIGIN = re.compile(r"From .*:\d+(?:\nAlso read there: .*)?(?:\n|$)")


class Load:
    """One load of one file, inside its transaction."""

    def __init__(
        self, goal: GoalTx, todos: list[StoredTodo], plan: Plan, source: str, request: LoadPlan
    ) -> None:
        self.changes: list[PlanChange] = []
        self.has_written = False
        # How many of the file's todos have a check, and how many wait or are waited for.
        self.with_check: int | None = None
        self.ordered: int | None = None
        self._goal = goal
        self._items = plan.items
        self._source = source
        self._operator_id = request.operator_id
        self._default_check = (request.check or "").strip()
        self._remarks = plan.remarks
        self._todos = {todo.todo_id: todo for todo in todos}
        self._stored_graph = goal.blocker_ids_by_todo()
        self._graph = defaultdict(set, self._stored_graph)
        # What each cancelled todo waits for, as the file said before and as it says now.
        self._cancelled_before = {
            todo.todo_id: todo.planned.blocker_ids
            for todo in todos
            if todo.is_cancelled and todo.planned
        }
        self._cancelled_now = dict(self._cancelled_before)
        # The items of a wide phase all ask the same question.
        self._changed_waits = cache(self._compare_waits)
        # The line of each edge that the file adds.
        self._added_on: dict[tuple[str, str], int] = {}
        # What is changed about each item, in words.
        self._details: dict[Item, list[str]] = defaultdict(list)

    def run(self, checkout: str, shown_path: str) -> None:
        """Apply the plan. Each note begins with `shown_path` and its item's line."""
        matching = Matching(self._items, list(self._todos.values()), self._source, checkout)
        todo_of = {
            item: matching.todo_of.get(item) or new_todo(self._goal, item.text, "agent")
            for item in self._items
        }
        self._todos |= {todo.todo_id: todo for todo in todo_of.values()}
        blockers = blockers_of_items(todo_of, self._todos, self._remarks)
        self._cancelled_now |= {
            todo.todo_id: tuple(blockers[item])
            for item, todo in todo_of.items()
            if todo.is_cancelled
        }
        planned = {}
        for place, (item, todo) in enumerate(todo_of.items()):
            if item in matching.borrowed:
                self._note_borrowed(item, todo.todo_id, matching.borrowed[item])
                continue
            self._give_default_check(item, todo)
            planned[item] = self._as_planned(item, place, blockers[item], shown_path)
            if item in matching.todo_of:
                self._merge(item, todo, planned[item], blockers[item])
            else:
                self._fill_in(item, todo, blockers[item])
        find_cycles(self._graph, self._added_on, self._todos, self._remarks)
        self._remarks.refuse_mistakes()
        for item, now in planned.items():
            self._save(item, todo_of[item].todo_id, now, is_new=item not in matching.todo_of)
        for todo_id, before in matching.missing().items():
            self._note_missing(self._todos[todo_id], before)
        todo_ids = [todo.todo_id for todo in todo_of.values()]
        awaited = {blocker_id for todo_id in todo_ids for blocker_id in self._graph[todo_id]}
        self.with_check = sum(bool(self._todos[todo_id].commands) for todo_id in todo_ids)
        self.ordered = sum(bool(self._graph[each]) or each in awaited for each in todo_ids)

    def _give_default_check(self, item: Item, todo: StoredTodo) -> None:
        """Give `--check` to a todo that is still to do, and would be left with no other."""
        dropped = todo.planned.commands if todo.planned and self._operator_id else ()
        others = set(todo.commands) - {self._default_check, *dropped}
        is_over = is_finished(todo) or item.is_ticked or item.status == "cancelled"
        is_wanted = self._default_check in todo.commands or not (others or is_over)
        if self._default_check and is_wanted and not item.commands:
            item.commands = [self._default_check]

    def merge_goal_checks(self, before: _Texts, now: list[str]) -> _Texts:
        """Apply what the file says under its title. Gives what it is then taken to have said."""
        stored = self._goal.stored
        said = (
            *dict.fromkeys(now),
            *self._kept_checks("The goal", None, stored.commands, before, now),
        )
        commands = _merged(stored.commands, before, said)
        if len(commands) > MAX_COMMANDS:
            self._remarks.mistake(1, f"A goal has at most {MAX_COMMANDS} checks")
        self.has_written |= commands != stored.commands
        stored.commands = commands
        return said

    def _as_planned(self, item: Item, place: int, blockers: Blockers, path: str) -> Planned:
        see_also = f"\nAlso read there: {', '.join(item.see_also)}" if item.see_also else ""
        note = f"From {path}:{item.line}{see_also}\n{item.note or ''}".rstrip()
        return Planned(
            source=self._source,
            place=place,
            under=item.under,
            label=item.label,
            text=item.text,
            is_ticked=item.is_ticked,
            priority=item.priority,
            blocker_ids=tuple(sorted(blockers)),
            commands=tuple(item.commands),
            write_scopes=tuple(item.write_scopes),
            note=note[:MAX_NOTE_CHARS],
            status=item.status,
        )

    def _fill_in(self, item: Item, todo: StoredTodo, blockers: Blockers) -> None:
        """Give a new todo all that its item says."""
        todo.priority = item.priority or todo.priority
        todo.commands = tuple(item.commands)
        todo.write_scopes = tuple(item.write_scopes)
        details = self._details[item]
        if item.status:
            todo.is_cancelled = item.status == "cancelled"
            status = "superseded" if item.status == "cancelled" else item.status
            set_status(self._goal, todo, status)
            details.append(item.status)
        if item.is_optional:
            details.append("optional")
        if item.is_ticked:
            set_status(self._goal, todo, "done")
            details.append("done")
            if item.commands:
                message = f"{todo.todo_id} is added as done, so its checks are not proven"
                self._remarks.warn("unchecked", item.line, message)
        if item.priority:
            details.append(item.priority)
        self._merge_blockers(item, todo.todo_id, (), blockers)
        details += (f"check: {command}" for command in item.commands)
        details += (f"offered check: {command}" for command in item.offered)
        if item.write_scopes:
            details.append(f"files: {', '.join(item.write_scopes)}")

    def _merge(self, item: Item, todo: StoredTodo, now: Planned, blockers: Blockers) -> None:
        """Apply what the file has changed about a todo, and take out of `now` what cannot be."""
        before = todo.planned or Planned(source=self._source, text=todo.text)
        # Even for a finished todo, whose old waits could otherwise close a circle with new ones.
        self._merge_blockers(item, todo.todo_id, before.blocker_ids, blockers)
        if is_finished(todo):
            self._leave_finished(item, todo, before, now)
            return
        if edits := self._edits(item, todo, before, now):
            request = UpdateTodo(todo_id=todo.todo_id, operator_id=self._operator_id, **edits)
            try:
                update_todo(self._goal, request)
            except (Refusal, BadRequest) as refusal:
                self._remarks.mistake(item.line, refusal.reason)
            todo = self._todos[todo.todo_id] = self._goal.todo(todo.todo_id)
        if item.is_ticked and not before.is_ticked:
            now.is_ticked = self._tick(item, todo)

    def _leave_finished(self, item: Item, todo: StoredTodo, before: Planned, now: Planned) -> None:
        """A finished todo stays as it was finished. If it is reopened, the next load catches up."""
        name = f"{todo.todo_id} is {todo.status_word}"
        is_renumbered = item.number and split_number(item.text)[1] == split_number(before.text)[1]
        # Taskmaster gives its ids out again when it makes a new list.
        is_surely_same = item.is_ticked or is_renumbered or (item.label and not item.context)
        if wording(item.text) != wording(before.text) and not is_surely_same:
            message = f"This is taken for {quoted(before.text)}, and {name}"
            self._remarks.warn("finished", item.line, f"{message}; if it is new, give it an 'id:'")
            now.text = before.text
        elif not (item.is_ticked or item.status) and (
            before.is_ticked or before.status == "cancelled" or before.place is None
        ):
            message = f"{name}, and stays so; `lifeloop work todo reopen` opens it again"
            self._remarks.warn("finished", item.line, message)
        elif set(item.commands) - {*before.commands, *todo.commands}:
            self._remarks.warn("finished", item.line, f"{name}, so it gets no new check")
        now.priority, now.note = before.priority, before.note
        now.commands, now.write_scopes = before.commands, before.write_scopes

    def _edits(self, item: Item, todo: StoredTodo, before: Planned, now: Planned) -> dict[str, Any]:
        """The fields of the `todo.update` that the file's changes amount to."""
        edits: dict[str, Any] = {}
        details = self._details[item]
        if item.text not in (before.text, todo.text):
            edits["text"] = item.text
            details.append(f"was {quoted(todo.text)}")
        # With its priority taken out of the file, a todo goes back to the usual one.
        was, wanted = before.priority or "P1", item.priority or "P1"
        is_for_file_to_say = todo.priority == was or item.priority is not None
        if item.priority != before.priority and is_for_file_to_say and wanted != todo.priority:
            edits["priority"] = wanted
            details.append(f"{wanted}, was {todo.priority}")
        now.commands += self._kept_checks(
            todo.todo_id, item.line, todo.commands, before.commands, item.commands
        )
        if (commands := _merged(todo.commands, before.commands, now.commands)) != todo.commands:
            edits["commands"] = commands
            details += (f"check: {each}" for each in commands if each not in todo.commands)
            details += (f"check dropped: {each}" for each in todo.commands if each not in commands)
        scopes = _merged(todo.write_scopes, before.write_scopes, now.write_scopes)
        if scopes != todo.write_scopes:
            edits["write_scopes"] = scopes
            details.append(f"files: {', '.join(scopes) or 'none'}")
        if len(commands) > MAX_COMMANDS or len(scopes) > MAX_SCOPES:
            message = f"{todo.todo_id} would have over {MAX_COMMANDS} checks or {MAX_SCOPES} files"
            self._remarks.mistake(item.line, message)
        if item.status == "cancelled":
            now.status = before.status
            message = f"{todo.todo_id} stays until you run `lifeloop work todo cancel`"
            self._remarks.warn("not_cancelled", item.line, message)
        elif item.status != before.status and todo.status != (item.status or "open"):
            edits["status"] = item.status or "open"
            details.append(f"{edits['status']}, was {todo.status}")
        if _body(now.note) not in (_body(before.note), _body(todo.note)):
            if todo.note in (before.note, None):
                details.append("note")
            else:
                message = f"{todo.todo_id} keeps the note that someone left on it, not the file's"
                self._remarks.warn("note_kept", item.line, message)
        return edits

    def _kept_checks(
        self, whose: str, line: int | None, present: _Texts, before: _Texts, now: list[str]
    ) -> _Texts:
        """An agent can edit the file too, so a check that has left it goes only by an operator."""
        if self._operator_id:
            return ()
        kept = tuple(each for each in before if each in present and each not in now)
        for command in kept:
            message = f"{whose} keeps the check {quoted(command)}; only a person can drop it"
            self._remarks.warn("check_kept", line, message)
        return kept

    def _merge_blockers(self, item: Item, todo_id: str, before: _Texts, blockers: Blockers) -> None:
        present = self._graph[todo_id]
        gained, lost = self._changed_waits(before, tuple(blockers))
        added = set()
        for blocker_id in gained.keys() - present - {todo_id}:
            line = blockers[gained[blocker_id]]
            if self._todos[blocker_id].status == "superseded":
                message = f"{blocker_id} will never be done, so nothing waits for it"
                self._remarks.warn("finished", line, message)
            else:
                added.add(blocker_id)
                self._added_on[todo_id, blocker_id] = line
        # No edit removes a gate.
        removed = {each for each in lost & present if not self._todos[each].is_gate}
        self._graph[todo_id] = (present | added) - removed
        for words, todo_ids in (("after", added), ("no longer after", removed)):
            if todo_ids:
                self._details[item].append(f"{words}: {self._named(todo_ids)}")

    def _compare_waits(self, before: _Texts, now: _Texts) -> tuple[dict[str, str], set[str]]:
        """The waits that are gained, each with the id in `now` that it is from, and those lost."""
        was = set(map(self._successor, past_cancelled(before, self._cancelled_before)))
        passed = past_cancelled(now, self._cancelled_now)
        wanted = {self._successor(todo_id): via for todo_id, via in passed.items()}
        return {key: via for key, via in wanted.items() if key not in was}, was - wanted.keys()

    def _successor(self, todo_id: str) -> str:
        """The todo that has taken over from this one, or else itself."""
        seen = {todo_id}
        while (later := self._todos[todo_id].superseded_by) in self._todos and later not in seen:
            seen.add(todo_id := later)
        return todo_id

    def _named(self, todo_ids: set[str]) -> str:
        first = sorted(todo_ids, key=lambda todo_id: self._todos[todo_id].number)[:MAX_IDS_NAMED]
        more = len(todo_ids) - len(first)
        return ", ".join(first) + (f" and {more} more" if more else "")

    def _tick(self, item: Item, todo: StoredTodo) -> bool:
        """Finish a todo whose item was ticked, unless that would get round a rule."""
        blockers = (self._todos[todo_id] for todo_id in sorted(self._graph[todo.todo_id]))
        has_criteria = bool(todo.commands or todo.sign_offs)
        if lease := todo.live_lease(self._goal.now):
            obstacle = f"{lease.agent_id} is working on it"
        elif gate := next((b for b in blockers if b.is_gate and b.status != "done"), None):
            obstacle = f"it waits for {gate.todo_id}"
        elif in_doubt_on(self._goal, todo.todo_id):
            obstacle = "an outside effect is in doubt, and must be read back"
        elif has_criteria and not self._operator_id:
            obstacle = "a tick proves no check; only a person can waive one"
        else:
            set_status(self._goal, todo, "done")
            todo.finished_by = self._operator_id
            self._details[item].append("done, with its checks waived" if has_criteria else "done")
            return True
        self._remarks.warn("not_ticked", item.line, f"{todo.todo_id} is not done: {obstacle}")
        return False

    def _save(self, item: Item, todo_id: str, planned: Planned, *, is_new: bool) -> None:
        todo, details = self._todos[todo_id], self._details[item]
        if not details and todo.planned == planned:
            return
        if todo.note in (todo.planned and todo.planned.note, None) and not is_finished(todo):
            todo.note = planned.note
        todo.planned = planned
        blocker_ids, stored_ids = self._graph[todo_id], self._stored_graph[todo_id]
        for blocker_id in stored_ids - blocker_ids:
            self._goal.unlink(todo_id, blocker_id)
        if added_ids := blocker_ids - stored_ids:
            self._goal.link(todo_id, added_ids)
        self._write(todo, changed=is_new or bool(details))
        if is_new or details:
            change = PlanChange(
                action="added" if is_new else "updated",
                todo_id=todo_id,
                line=item.line,
                text=todo.text,
                details=details,
            )
            self.changes.append(change)

    def _note_borrowed(self, item: Item, todo_id: str, source: str) -> None:
        message = (
            f"This is taken for {todo_id}, which only {source} changes."
            f" If it is new, give it an 'id:'; to move it here, put 'id: {todo_id}' under it"
        )
        self._remarks.warn("in_other_plan", item.line, message)

    def _note_missing(self, todo: StoredTodo, before: Planned) -> None:
        """A todo outlives its item, since a line is deleted more lightly than work is given up."""
        if not is_finished(todo):
            message = (
                f"{todo.todo_id}, {quoted(todo.text)}, is no longer in the file, and stays."
                f" Cancel it, or if it was reworded, put 'id: {todo.todo_id}' under its item"
            )
            self._remarks.warn("not_in_plan", None, message)
        if before.place is not None:
            todo.planned = replace(before, place=None)
            self._write(todo, changed=False)

    def _write(self, todo: StoredTodo, *, changed: bool) -> None:
        blocker_ids = self._graph[todo.todo_id]
        todo.waiting = sum(self._todos[todo_id].status != "done" for todo_id in blocker_ids)
        self._goal.save_todo(todo, changed=changed)
        self.has_written = True


def _body(note: str | None) -> str:
    """A note without its file and lines, since an item that has only moved is unchanged."""
    origin = _ORIGIN.match(note or "")
    return (note or "")[origin.end() if origin else 0 :].rstrip()


def _merged(present: _Texts, before: _Texts, now: _Texts) -> _Texts:
    """A todo's list, with what the file has added to its own and without what it has taken out."""
    kept = [each for each in present if each in now or each not in before]
    return (*kept, *(each for each in now if each not in before and each not in present))
