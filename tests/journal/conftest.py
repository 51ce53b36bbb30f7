import itertools

import pytest

from lifeloop.core.brief_contract import BriefDraft
from lifeloop.hosts.hook_contract import PlanChange, PlanItem, ShellCall
from lifeloop.journal import recording
from lifeloop.journal.brief import add_session
from lifeloop.project.locate import find_project
from support.doors import Local


class Journal(Local):
    """Records as a hook does, a second apart, and reads as a brief does."""

    def __init__(self, **settings):
        super().__init__(**settings)
        self.call_ids = itertools.count()

    def _record(self, record, what, session, folder):
        self.now += 1
        record(self.context, find_project(folder and str(folder)), session, what)

    def say(self, *texts, session="s1", folder=None):
        for text in texts:
            self._record(recording.record_prompt, text, session, folder)

    def plan(self, *items, is_whole=True, session="s1"):
        items = tuple(PlanItem(item_id=id, text=text, status=status) for id, text, status in items)
        change = PlanChange(items=items, is_whole=is_whole)
        self._record(recording.record_plan, change, session, None)

    def ran(self, command, outcome="succeeded", output="", session="s1", folder=None, **more):
        more.setdefault("call_id", f"c{next(self.call_ids)}")
        call = ShellCall(command=command, outcome=outcome, output=output, **more)
        self._record(recording.record_command, call, session, folder)

    def draft(self, session="s1", kinds=("prompt", "host_plan", "failure"), folder=None):
        draft = BriefDraft("thread")
        project = find_project(folder and str(folder))
        add_session(self.context, draft, project, session, kinds=kinds)
        return draft

    def texts(self, **params):
        return [entry["text"] for entry in self.call("journal.list", **params)["entries"]]

    def found(self, words, **params):
        return [each["text"] for each in self.call("recall", words=words, **params)["excerpts"]]


@pytest.fixture
def open_journal():
    return Journal


@pytest.fixture
def journal():
    return Journal()


@pytest.fixture
def stored_bytes(state):
    return lambda: b"".join(path.read_bytes() for path in state.glob("journal.db*"))


@pytest.fixture
def other_project(tmp_path):
    (tmp_path / "other" / ".git").mkdir(parents=True)
    return tmp_path / "other"


@pytest.fixture
def worktree(repo, tmp_path):
    repo.git("worktree", "add", str(tmp_path / "worktree"))
    return tmp_path / "worktree"
