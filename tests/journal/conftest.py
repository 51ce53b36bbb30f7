import itertools

import pytest

from lifeloop.hosts.conversation import PlanChange, PlanItem, Said
from lifeloop.journal.recording import Recorder
from lifeloop.project.locate import find_project
from lifeloop.shell.call import Call
from support.doors import Local


class Journal(Local):
    """Records as a hook does, a second apart, and reads as a brief does."""

    def __init__(self, **settings):
        super().__init__(**settings)
        self.call_ids = itertools.count()

    def _recorder(self, session, folder=None):
        self.now += 1
        return Recorder(self.context, find_project(folder and str(folder)), session)

    def say(self, *texts, session="s1", folder=None):
        for text in texts:
            recorder = self._recorder(session, folder)
            recorder.record(recorder.said(Said("prompt", text), self.now))

    def plan(self, *items, is_whole=True, session="s1"):
        items = tuple(PlanItem(item_id=id, text=text, status=status) for id, text, status in items)
        change = PlanChange(items=items, is_whole=is_whole)
        self._recorder(session).change_plan(change, self.now)

    def ran(self, command, outcome="succeeded", output="", session="s1", folder=None, **more):
        more.setdefault("call_id", f"c{next(self.call_ids)}")
        recorder = self._recorder(session, folder)
        more |= {"outcome": outcome, "output": output, "ended_at_epoch_s": self.now}
        recorder.record(recorder.call(Call(command=command, **more)))

    def tell(self, kind, text, session="s1", question=""):
        recorder = self._recorder(session)
        entry = recorder.said(Said(kind, text, question=question), self.now)
        recorder.record(entry)
        return entry.entry_id

    def brief(self, session="s1", **params):
        return self.call("resume", session_id=session, **params)["text"]

    def items(self, *kinds, session="s1", **params):
        """The label and the text of each item of a brief."""
        found = self.call("resume", session_id=session, kinds=kinds, **params)["items"]
        return [(each["label"], each["text"]) for each in found]

    def quoted(self, *kinds, **params):
        return [text for _, text in self.items(*kinds, **params)]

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
