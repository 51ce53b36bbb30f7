"""What the rules need to know about the world outside the database, and how they ask for it.

Only a transaction can tell which checkout matters, and git must never run inside one. So a rule
that asks for a fact which is not here yet raises `FactNeeded`. Its transaction rolls back, the
handler reads the fact, and the rule runs again. Most requests need nothing, and run once.
"""

from msgspec import Struct

from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.schema import StoredTodo
from lifeloop_protocol.evidence import Proof
from lifeloop_protocol.method import Diagnostic


class Caller(Struct, frozen=True, kw_only=True):
    """The checkout that a request names, or else comes from."""

    checkout: str
    is_named: bool
    is_worktree: bool
    # The paths under which a goal of its project may be filed.
    owned_paths: set[str]


class Tip(Struct, frozen=True):
    exists: bool
    commit: str | None


class Files(Struct, frozen=True):
    """A checkout's content. Outside git there is neither a digest nor a problem."""

    digest: str | None = None
    problem: str | None = None


class Cited(Struct, frozen=True):
    """The request's evidence, verified."""

    # One for each finding; None where it cites no call.
    proofs: list[Proof | None]
    # Where the work turned out to be done, since the cited session may have moved.
    checkout: str
    warnings: list[Diagnostic]


class Pass(Struct, frozen=True):
    """A command's success, as a piece of evidence has it."""

    command: str
    proof: Proof
    recorded_at_s: float

    @property
    def key(self) -> tuple[str, str, str]:
        """What stays the same when the request that records it runs again."""
        return self.command, self.proof.session_id, self.proof.tool_use_id


class FactNeeded(Exception):
    def __init__(self, checkout: str, commands: tuple[str, ...] = ()) -> None:
        self.checkout = checkout
        self.commands = commands


class CallerNeeded(Exception):
    """The request names a folder that does not exist. A retry never gets as far as to mind."""


class TipNeeded(FactNeeded): ...


class FilesNeeded(FactNeeded): ...


class CitedNeeded(FactNeeded): ...


class SequelNeeded(FactNeeded):
    """Whether a command has failed since it passed."""

    def __init__(self, checkout: str, passed: Pass) -> None:
        super().__init__(checkout)
        self.passed = passed


class Facts:
    def __init__(self, caller: Caller | None) -> None:
        self.caller = caller
        self.tips: dict[str, Tip] = {}
        self.contents: dict[str, Files] = {}
        self.verified: dict[tuple[str, tuple[str, ...]], Cited] = {}
        self.failed_since: dict[tuple[str, tuple[str, str, str]], bool] = {}

    def tip(self, checkout: str) -> Tip:
        if checkout not in self.tips:
            raise TipNeeded(checkout)
        return self.tips[checkout]

    def files(self, checkout: str) -> Files:
        if checkout not in self.contents:
            raise FilesNeeded(checkout)
        return self.contents[checkout]

    def cited(self, checkout: str, commands: tuple[str, ...]) -> Cited:
        if (checkout, commands) not in self.verified:
            raise CitedNeeded(checkout, commands)
        return self.verified[checkout, commands]

    def has_failed_since(self, checkout: str, passed: Pass) -> bool:
        if (checkout, passed.key) not in self.failed_since:
            raise SequelNeeded(checkout, passed)
        return self.failed_since[checkout, passed.key]

    def callers_checkout(self, goal: GoalTx) -> str | None:
        """The caller's checkout, if it named one or is in one of the goal's project."""
        if self.caller is None:
            raise CallerNeeded
        if self.caller.is_named or goal.stored.project in self.caller.owned_paths:
            return self.caller.checkout
        return None

    def chosen_checkout(self, goal: GoalTx) -> str | None:
        """The same, unless that is merely the main checkout, which overseers also work from."""
        own = self.callers_checkout(goal)
        return own if self.caller and (self.caller.is_named or self.caller.is_worktree) else None

    def worked_in(self, goal: GoalTx, todo: StoredTodo) -> str:
        """The checkout whose files a todo's evidence is judged by."""
        if chosen := self.chosen_checkout(goal):
            return chosen
        if todo.checkout and self.tip(todo.checkout).exists:
            return todo.checkout
        return self.callers_checkout(goal) or goal.stored.project
