"""Reads each family for the brief. A damaged source is one item, and hides no other."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from msgspec.structs import replace

from lifeloop.continuation.handlers import list_keys
from lifeloop.core.binding import describe
from lifeloop.core.context import Context
from lifeloop.notebook.files.focus_md import Entry
from lifeloop.notebook.files.folder import Store
from lifeloop.notebook.handlers import focus
from lifeloop.notebook.handlers.handoff import MAX_NEXT_ACTIONS
from lifeloop.notebook.handlers.show import read_contents
from lifeloop.storage.files import find_project
from lifeloop_protocol import continuation
from lifeloop_protocol.errors import InvalidIdentifier, LifeloopError, printable
from lifeloop_protocol.notebook.common import InNotebook
from lifeloop_protocol.notebook.focus import Requirement
from lifeloop_protocol.notebook.views import Contents
from lifeloop_protocol.resume import BriefItem, Kind, Resume

MAX_DAMAGE = 5
MAX_GOALS = 20


def project_thread(project: str) -> str:
    """Where a project's small text state is kept."""
    return "project-" + hashlib.sha256(os.fsencode(project)).hexdigest()[:16]


class Gathered:
    def __init__(self, context: Context, request: Resume) -> None:
        self._context, self._request = context, request
        self.project = find_project(request.project)
        self.thread = request.thread or project_thread(self.project)
        self.items: list[BriefItem] = []
        # What exists, but was not even read.
        self.unread: Counter[Kind] = Counter()
        self.notebook_revision: str | None = None
        self.goal_revisions: dict[str, int] = {}
        with self.source("notebook"):
            self._notebook()
        with self.source("work"):
            self._goals()
        with self.source(f"thread {self.thread}"):
            self._keys()

    def add(self, kind: Kind, label: str, text: str = "") -> None:
        if kind == "damage" and sum(item.kind == kind for item in self.items) >= MAX_DAMAGE:
            self.unread[kind] += 1
        else:
            self.items.append(BriefItem(kind=kind, label=printable(label), text=text))

    @contextmanager
    def source(self, name: str) -> Iterator[None]:
        try:
            yield
        except InvalidIdentifier:
            raise
        except LifeloopError as error:
            self.add("damage", name, error.reason[:300])
        except OSError as error:
            self.add("damage", name, printable(describe(error))[:300])

    def _notebook(self) -> None:
        store = Store(self._context, InNotebook(project=self.project, spec=self._request.spec))
        if not os.path.lexists(store.folder):
            return
        contents, evicted = read_contents(store), []
        with store.tolerating_damage():
            evicted = focus.evicted_entries(
                store, {each.requirement_id for each in contents.requirements}
            )
        read = msgspec.json.encode([replace(contents, path="", warnings=[]), evicted])
        self.notebook_revision = hashlib.sha256(read).hexdigest()[:12]
        for each in store.warnings:
            if each.warning != "unproven":  # Such a step is listed as claimed.
                self.add(
                    "damage", os.path.relpath(each.path or "", self.project), each.message[:300]
                )
        requirements: list[Entry | Requirement] = [*evicted, *contents.requirements]
        for requirement in requirements:
            if requirement.status != "dropped":
                self.add(
                    "requirement",
                    f"{requirement.requirement_id}, {requirement.status}",
                    requirement.text,
                )
        if contents.focus.body:
            self.add("focus", "Now", contents.focus.body)
        self._steps(contents)

    def _steps(self, contents: Contents) -> None:
        active_id = contents.focus.active_plan_id
        plans = sorted(contents.plans, key=lambda plan: plan.plan_id != active_id)
        actions = 0
        for plan in plans:
            for step in sorted(plan.steps, key=lambda step: step.status != "in_progress"):
                label = f"{plan.plan_id} step {step.step}"
                label += f", proven only by `{step.command}`" if step.command else ""
                if step.status == "claimed":
                    self.add("claimed_step", label, step.text)
                elif step.status == "proven" and plan is plans[0]:
                    self.add("proven_step", label, step.text)
                elif step.status == "proven":
                    self.unread["proven_step"] += 1
                elif (actions := actions + 1) <= MAX_NEXT_ACTIONS:
                    self.add("next_action", f"{label}, {step.status}", step.text)
                else:
                    self.unread["next_action"] += 1

    def _goals(self) -> None:
        settings = self._context.settings
        if not (
            self._request.goal_id
            or settings.database_url
            or os.path.lexists(f"{settings.state_dir}/work.db")
        ):
            return  # A hook in a project with only a notebook is spared the imports.
        from lifeloop.work.brief import open_goal_ids, read_goal

        goal_ids = (
            [self._request.goal_id]
            if self._request.goal_id
            else open_goal_ids(self._context, self.project)
        )
        self.unread["goal"] += len(goal_ids[MAX_GOALS:])
        for goal_id in goal_ids[:MAX_GOALS]:
            with self.source(f"goal {goal_id}"):
                self.goal_revisions[goal_id], items, unread = read_goal(
                    self._context, goal_id, self._request.agent_id
                )
                self.items += items
                self.unread += unread

    def _keys(self) -> None:
        listing = list_keys(self._context, continuation.List(thread=self.thread))
        for skipped in listing.skipped:
            self.add("damage", f"key {skipped.key}", skipped.reason[:300])
        for entry in listing.keys:
            self.add("key", entry.key)
