"""What a session's hooks remember from one event to the next."""

import hashlib

from msgspec import Struct

from lifeloop.hosts.hook_contract import HookEvent

# Two hooks that a host runs for one event start within this time of each other.
SAME_EVENT_S = 15
MAX_REMEMBERED = 200


class _Answered(Struct, frozen=True):
    digest: str
    by_user_hook: bool
    at_s: float


class HeldLease(Struct, kw_only=True):
    goal_id: str
    todo_id: str
    agent_id: str
    token: str
    ttl_s: int | None
    renew_every_s: float
    renewed_at_s: float


class SessionNotes(Struct):
    answered: list[_Answered] = []
    # The `context_mark` under which the brief was last given.
    briefed_under: str | None = None
    # Where the shell of the session, and of each sub-agent, was at its last event.
    folders: dict[str, str] = {}
    # The claims that the agent has been sent back for.
    reminded_of: list[str] = []
    # The leases that it took, and the name under which it took the last.
    leases: list[HeldLease] = []
    agent_id: str | None = None

    def is_echo(self, encoded: bytes, *, by_user_hook: bool, now_s: float) -> bool:
        """Whether the other of the user's hook and the project's has taken this very event."""
        digest = hashlib.sha256(encoded).hexdigest()[:16]
        recent = [each for each in self.answered if now_s - each.at_s < SAME_EVENT_S]
        self.answered = recent[-MAX_REMEMBERED:]
        for each in self.answered:
            if each.digest == digest and each.by_user_hook != by_user_hook:
                self.answered.remove(each)
                return True
        self.answered.append(_Answered(digest, by_user_hook, now_s))
        return False

    def is_due_a_brief(self, event: HookEvent) -> bool:
        if event.wants_brief == "once":
            return self.briefed_under != event.context_mark
        return event.wants_brief == "always"

    def take_due_leases(self, now_s: float) -> list[HeldLease]:
        """Those that it is time to renew. No other hook will be given them."""
        due = [each for each in self.leases if now_s - each.renewed_at_s >= each.renew_every_s]
        for each in due:
            each.renewed_at_s = now_s
        return due

    def move_shell(self, event: HookEvent) -> str | None:
        """Note where the shell is now, and give where it was before."""
        agent = event.sub_agent_id or ""
        before = self.folders.pop(agent, None) or self.folders.get("")
        if event.cwd:
            self.folders[agent] = event.cwd
        self.folders = dict(list(self.folders.items())[-MAX_REMEMBERED:])
        return before
