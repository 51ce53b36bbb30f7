"""Decides when a job may start. Nothing here runs one.

Invariant: of two jobs that touch the same thing, where either writes, the later starts only after
the earlier has finished.
"""

from collections import defaultdict, deque

from lifeloop.core.binding import Subject
from lifeloop.server.requests import Call, Message

# Jobs in this lane run at once, on whichever thread finds them ready. Every other lane has its
# own share of workers, so a family that is stuck takes none from another.
INLINE = ""
# A batch that reads holds its replies until the last is ready, so such batches take turns.
_BATCH_MEMORY: Subject = ("batch replies",)


class Job:
    """One frame's work: a message or a batch."""

    __slots__ = ("blockers", "followers", "lane", "size", "touches", "work")

    def __init__(self, work: Message | list[Message], size: int) -> None:
        self.work = work
        self.size = size
        self.blockers = 0
        self.followers: list[Job] = []
        self.touches: list[tuple[Subject, bool]] = []
        self.lane = INLINE
        if isinstance(work, Call):
            self.touches = [_touch(work)]
            if not work.route.inline:
                self.lane = work.route.method.name.partition(".")[0]
        elif isinstance(work, list):
            self.lane = "batch"
            self.touches = _merge([_touch(call) for call in work if isinstance(call, Call)])

    def conflicts_with(self, other: "Job") -> bool:
        for mine, i_write in self.touches:
            for theirs, they_write in other.touches:
                if (i_write or they_write) and mine[: len(theirs)] == theirs[: len(mine)]:
                    return True
        return False


def _touch(call: Call) -> tuple[Subject, bool]:
    return call.route.subject(call.params), call.route.method.effect != "read"


def _merge(touches: list[tuple[Subject, bool]]) -> list[tuple[Subject, bool]]:
    """A batch's subjects, made more general until comparing them is cheap."""
    merged = set(touches)
    for depth in (2, 1):
        if len(merged) > 16:
            merged = {(subject[:depth], writes) for subject, writes in merged}
    reads = not all(writes for _, writes in merged)
    return [*merged, (_BATCH_MEMORY, True)] if reads else [*merged]


class Ordering:
    def __init__(self) -> None:
        self.pending: dict[Job, None] = {}  # An ordered set, oldest first.
        self.ready: defaultdict[str, deque[Job]] = defaultdict(deque)

    def add(self, job: Job) -> None:
        for earlier in reversed(self.pending):
            if job.conflicts_with(earlier):
                job.blockers += 1
                earlier.followers.append(job)
                if earlier.touches == job.touches and all(writes for _, writes in job.touches):
                    break  # It already waits for all that this job would.
        self.pending[job] = None
        if not job.blockers:
            self.ready[job.lane].append(job)

    def finish(self, job: Job) -> None:
        del self.pending[job]
        for follower in job.followers:
            follower.blockers -= 1
            if not follower.blockers:
                self.ready[follower.lane].append(follower)
