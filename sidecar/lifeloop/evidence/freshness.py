"""Whether the files that an attempt tested are the files that a checkout has now."""

from msgspec import Struct

from lifeloop.evidence.attempts import Attempt
from lifeloop.evidence.neighbours import Run
from lifeloop.evidence.scene import Scene, Unchecked
from lifeloop.project.changes import changed_since, differing
from lifeloop.project.content import Content
from lifeloop.project.git import GitFailed
from lifeloop.system.paths import join_path

# Logs give whole milliseconds, rounded down.
_ROUNDING_S = 0.001


class Stale(Struct, frozen=True):
    why: str
    files: list[str]


def freshness(
    scene: Scene, attempt: Attempt, *, ran_in: str, checkout: str, goes_on: bool
) -> Stale | Unchecked | None:
    """None if `checkout` holds just what the attempt, which ran in the checkout `ran_in`, tested.

    With `goes_on`, the line itself may have changed files after the command that matters.
    """
    now = scene.content(checkout, takes_times=attempt.run is None and ran_in == checkout)
    if isinstance(now, Unchecked):
        return now
    there = scene.content(ran_in)
    try:
        # A run's digests are of the checkout that it began in, which its line may have left.
        if attempt.run and attempt.run.content_after and attempt.run.checkout == ran_in:
            stale = _by_digest(attempt.run, now, there)
            if goes_on and not stale and isinstance(there, Content):
                return _changed_by_the_line(attempt, there)
            return stale
        if isinstance(there, Unchecked):
            return Stale(f"it ran in another checkout, and {there.why}", [])
        if there.checkout != now.checkout and there.digest != now.digest:
            return Stale(
                f"it ran in {ran_in}, whose files differ from these", differing(there, now)
            )
        return _by_time(attempt, there, goes_on=goes_on)
    except GitFailed as failure:
        return Unchecked(f"git cannot read {checkout} ({failure})")


def _by_digest(run: Run, now: Content, there: Content | Unchecked) -> Stale | None:
    if run.changed_meanwhile:
        return Stale("files changed while it ran", list(run.changed_meanwhile))
    if run.content_after == now.digest:
        return None
    if run.checkout == now.checkout:
        return Stale("files have changed since", changed_since(now, run.ended_at_epoch_s or 0))
    files = differing(there, now) if isinstance(there, Content) else []
    return Stale(f"it ran in {run.checkout}, on other files than these", files)


def _by_time(attempt: Attempt, content: Content, *, goes_on: bool) -> Stale | Unchecked | None:
    if attempt.ended_s is None:
        return Unchecked("the log does not say when the call ended")
    changed = changed_since(content, attempt.ended_s + _ROUNDING_S)
    if files := [name for name in changed if join_path(content.checkout, name) != attempt.log_path]:
        return Stale("files have changed since", files)
    return _changed_by_the_line(attempt, content) if goes_on else None


def _changed_by_the_line(attempt: Attempt, content: Content) -> Stale | None:
    """As in `git stash && make test && git stash pop`, which ends on files that it never tested."""
    if attempt.started_s:
        # What the command itself left behind is untracked, and is no reason to doubt it.
        changed = changed_since(content, attempt.started_s + _ROUNDING_S)
        if files := [name for name in changed if content.is_tracked(name)]:
            return Stale("the same line went on to other commands, and files changed", files)
    return None
