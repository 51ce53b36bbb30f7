"""Words stored in each family's SQLite file, and read back."""

import sqlite3
import time
from contextlib import closing

from support.chains import Chains
from support.doors import Local, allowing
from support.goals import Goal

FAMILIES = ("work", "chain", "journal")


class Present(Local):
    """This process's door, at the time that other processes see."""

    def __init__(self, **settings):
        super().__init__(**settings)
        self.now = time.time()


class Stored:
    """Stores a word in one family, and tells which of its words a door can still read."""

    def __init__(self, family):
        self.family = family
        self._response_ids = []

    def add(self, door, word):
        if self.family == "work":
            Goal(door, word)("goal.create", objective=word)
        elif self.family == "chain":
            self._response_ids.append(Chains(door).turn(word))
        else:
            entries = [{"kind": "command", "text": f"true {word}"}]
            door.call("journal.record", session_id="s", entries=entries)

    def words(self, door):
        if self.family == "work":
            return {goal["objective"] for goal in door.call("work.goal.list", limit=1000)["goals"]}
        if self.family == "journal":
            found = door.call("recall", words="true")["excerpts"]
            return {excerpt["text"].split()[-1] for excerpt in found}
        words = set()
        for response_id in self._response_ids:
            with allowing("previous_response_not_found"):
                words.update(Chains(door).texts(response_id))
        return words


def tamper(path, sql):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute(sql)
