"""Whether a command that once passed has failed since. It reads little, so a hook can afford it.

It goes by the journal, and by the end of the log of any session without hooks. Nothing is parsed
unless one of those calls failed and looks like the command.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial

from lifeloop.journal.reading import commands_in
from lifeloop.project.locate import Project
from lifeloop.proof import commands
from lifeloop.proof.logs import Logs, last_calls
from lifeloop.shell.call import Call, latest_first, standing_failure
from lifeloop.shell.lines import runs_under_lifeloop
from lifeloop.shell.programs import could_run
from lifeloop_protocol.errors import Refusal
from lifeloop_protocol.evidence import RUNS_SESSION_ID, Proof

# How much of the end of each session's log is read, and of how many sessions.
_MAX_LOGGED_CALLS = 10_000
_MAX_SESSIONS = 4
# The warning that `lifeloop run` prints where it cannot write, as in a sandbox.
NOT_RECORDED = "run_not_recorded"


def failed_since(
    project: Project, calls: Sequence[Call], command: str, passed_at_s: float
) -> Call | None:
    """The last word on a command since it passed, if that is a failure."""
    since = (call for call in calls if call.at_s >= passed_at_s)
    later = [call for call in since if could_run(call.command, command)]
    if not any(call.went_wrong for call in later):
        return None
    return standing_failure(later, partial(_has_passed, project, command))


def _has_passed(project: Project, command: str, call: Call) -> bool | None:
    """None unless the call shows the command to pass or fail in this checkout."""
    if commands.place_of_line(project, call).checkout not in (None, project.checkout):
        return None
    if runs_under_lifeloop(call) and NOT_RECORDED not in call.output:
        return None  # The run itself is among the calls.
    if call.went_wrong:
        return False if commands.runs(project, call, command) else None
    if call.totals and not call.totals.passed:
        return None
    judged = commands.fit_as_recorded(project, call, command)
    return True if isinstance(judged, commands.Fit) else None


def known_calls(
    logs: Logs, runs: Iterable[Call], session_ids: Iterable[str], since_s: float = 0
) -> list[Call]:
    """The checkout's calls whose outcome is known, the latest first.

    They are its own among `runs`, those in the journal, and those in the logs of the sessions that
    no hook has recorded a call of since `since_s`.
    """
    calls = commands_in(logs.context, logs.project)
    heard = (call for call in calls if call.at_s >= since_s and not call.was_caught_up)
    without_log = {RUNS_SESSION_ID, *(call.session_id for call in heard)}
    calls += (run for run in runs if run.checkout == logs.project.checkout)
    unseen = [each for each in dict.fromkeys(session_ids) if each not in without_log]
    for session_id in unseen[:_MAX_SESSIONS]:
        with suppress(Refusal, OSError):  # Its log is unknown or gone.
            calls += last_calls(logs.open(session_id, None), _MAX_LOGGED_CALLS, only_its_end=True)
    return latest_first(call for call in calls if call.command and call.outcome != "unknown")


def passed_at_s(calls: Iterable[Call], proof: Proof, cited_at_s: float) -> float:
    """When a proof's call ended, if a run or a hook says; it was no later than it was cited."""
    cited = (call for call in calls if _is_cited(call, proof, cited_at_s))
    return max((call.at_s for call in cited if call.outcome == "succeeded"), default=cited_at_s)


def _is_cited(call: Call, proof: Proof, cited_at_s: float) -> bool:
    if call.call_id == proof.tool_use_id:
        return True
    if call.is_run or call.in_log or call.at_s > cited_at_s:
        return False
    return (call.session_id, call.command) == (proof.session_id, proof.command)
