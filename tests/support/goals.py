class Goal:
    """Calls `work` methods on one goal."""

    def __init__(self, door, goal_id="g"):
        self.door, self.goal_id = door, goal_id

    def __call__(self, method, /, **params):
        return self.door.call(f"work.{method}", goal_id=self.goal_id, **params)

    def refusal(self, method, /, **params):
        """The error's name. A refused call must also leave the revision where it was."""
        before = self("status")["revision"]
        name = self.door.refusal(f"work.{method}", goal_id=self.goal_id, **params)["error"]
        assert self("status")["revision"] == before
        return name

    def add(self, text="todo", **params):
        return self("todo.add", text=text, **params)["todo_id"]

    def claim(self, todo_id=None, agent_id="ada", **params):
        """The params that its holder's writes need."""
        claimed = self("todo.claim", todo_id=todo_id, agent_id=agent_id, **params)
        return {name: claimed[name] for name in ("todo_id", "agent_id", "lease")}

    def finish(self, todo_id):
        return self("todo.complete", **self.claim(todo_id))

    def ready(self, **params):
        return [todo["todo_id"] for todo in self("todo.ready", limit=1000, **params)["todos"]]
