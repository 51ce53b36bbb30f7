"""Which proven commands have failed since. It reads little, so that a hook can afford it."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from lifeloop.evidence.attempts import Attempt
from lifeloop.evidence.cited import latest_run, query_for_command
from lifeloop.evidence.commands import place_of_line
from lifeloop.evidence.scene import Scene
from lifeloop.evidence.search import search
from lifeloop.evidence.sessions import Sessions
from lifeloop_protocol.errors import Refusal

# How much of the end of each session's log is read, and of how many sessions.
LOG_END_BYTES = 2**20
MAX_SESSIONS = 4


def last_failures(
    scene: Scene, sessions: Sessions, commands: Iterable[str], session_ids: Sequence[str]
) -> dict[str, float]:
    """For each command whose latest known attempt in the checkout failed, when that was."""
    project = scene.project
    queries = {command: query_for_command(project, command) for command in commands}
    attempts = {
        command: [latest_run(scene, project.checkout, query)] for command, query in queries.items()
    }
    for session_id in list(dict.fromkeys(session_ids))[:MAX_SESSIONS]:
        with suppress(Refusal, OSError):  # Its log is unknown or gone.
            root = sessions.open(session_id, None)
            found = search(sessions, root, set(), queries.values(), last_bytes=LOG_END_BYTES)
            for command, query in queries.items():
                attempts[command].append(found.latest.get(query))

    def tells_of_here(attempt: Attempt) -> bool:
        if attempt.line is None or attempt.outcome == "unknown":
            return False
        return place_of_line(project, attempt.line).checkout in (None, project.checkout)

    failures = {}
    for command, known in attempts.items():
        telling = filter(tells_of_here, filter(None, known))
        last = max(telling, key=lambda attempt: attempt.at_s, default=None)
        if last and last.went_wrong:
            failures[command] = last.at_s
    return failures
