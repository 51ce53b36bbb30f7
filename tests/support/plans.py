"""Loads plan files through a door."""

from support.goals import Goal


class Plan(Goal):
    """A plan file, and the goal that it is loaded into."""

    def __init__(self, door, path):
        super().__init__(door, None)
        self.path = path

    def load(self, text, **params):
        self.path.write_bytes(text.encode())
        loaded = self("plan.load", path=self.path, **params)
        assert self.door.call("check")["problems"] == []
        return loaded

    def warnings(self, text, **params):
        return [each["warning"] for each in self.load(text, **params)["warnings"]]

    def mistakes(self, text):
        self.path.write_text(text)
        error = self.door.refusal("work.plan.load", path=self.path)
        return {each["line"]: each["message"] for each in error["mistakes"]}

    def column(self, field):
        return [todo[field] for todo in self("todo.list", limit=1000)["todos"]]
