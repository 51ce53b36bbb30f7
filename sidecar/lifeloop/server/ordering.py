"""Decides when a job may start. Nothing here runs one, or takes a lock.

Invariant: of two jobs that touch the same thing, where either writes, the later starts only after
the earlier has finished.

Theory of operation. A route names a request's subject, from the general to the particular:
`("continuation", "chat-7", "draft")`. A subject includes all that it prefixes, so a put of that key
meets a listing of `("continuation", "chat-7")`, and does not meet a put of another key. Two jobs
conflict if their subjects meet and either writes.

A new job whose subject meets a pending one's is compared with each, of which there are at most
`max_pending_requests`. It counts those that it conflicts with as its blockers, and each of them
notes it as a follower. When a job finishes, each follower has one blocker less, and a job with none
is ready. Jobs wait only for earlier ones, so they cannot deadlock.

Ready jobs queue in lanes: one for each first word of a method's name, one for batches, and
`INLINE`. A lane says nothing about order. It has its own share of the workers, so a family that is
stuck takes none from another.

Ready jobs never conflict, so those of a route that can run `together` go to one worker as a group.
Nobody waits for a group to fill: it is whatever is ready when a worker is free.
"""

from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import product

from msgspec import Struct

from lifeloop.core.binding import MAX_TOGETHER, AnyRoute, Subject
from lifeloop.routing import group_of
from lifeloop.server.requests import Message, Routed

# Jobs in this lane need no worker. They run on whichever thread finds them ready.
INLINE = ""
BATCHES = "batch"
# A batch with more accesses than this has them made more general, to keep comparing cheap.
_MAX_BATCH_ACCESSES = 16


class Access(Struct, frozen=True, gc=False):
    """One thing that a job reads or writes."""

    subject: Subject
    writes: bool


# A batch that reads holds its replies until the last is ready, so such batches take turns.
_BATCH_MEMORY = Access(("batch replies",), writes=True)


class Job:
    """One frame's content, a message or a batch, from when it is decoded until it is answered."""

    def __init__(self, content: Message | list[Message], request_bytes: int) -> None:
        self._messages = content if isinstance(content, list) else [content]
        self.request_bytes = request_bytes
        self.blockers = 0
        self.followers: list[Job] = []
        # A rejected request touches nothing, and only needs its reply.
        self.accesses: list[Access] = []
        self.lane = INLINE
        self.grouped_by = _grouped_by(content)
        if isinstance(content, Routed):
            self.accesses = [_access_of(content)]
            if not content.route.inline:
                self.lane = group_of(content.route.method.name)
        elif isinstance(content, list):
            self.accesses = _accesses_of_batch(content)
            self.lane = BATCHES

    def take_messages(self) -> list[Message]:
        """Give up the content, so that a finished job keeps no blob alive."""
        messages, self._messages = self._messages, []
        return messages

    def conflicts_with(self, other: "Job") -> bool:
        for mine, theirs in product(self.accesses, other.accesses):
            # They meet if either is a prefix of the other.
            meet = mine.subject[: len(theirs.subject)] == theirs.subject[: len(mine.subject)]
            if meet and (mine.writes or theirs.writes):
                return True
        return False


def _grouped_by(content: Message | list[Message]) -> AnyRoute | None:
    """The route of a request that can run together with others of that route."""
    return content.route if isinstance(content, Routed) and content.route.together else None


def groups_in(batch: list[Message]) -> Iterator[list[Message]]:
    """A batch in order, with neighbours in one group where they can run together."""
    group: list[Message] = []
    subjects: set[Subject] = set()
    for message in batch:
        route = _grouped_by(message)
        subject = _access_of(message).subject if isinstance(message, Routed) else ()
        joins = group and route and route is _grouped_by(group[0]) and subject not in subjects
        if group and (not joins or len(group) == MAX_TOGETHER):
            yield group
            group, subjects = [], set()
        group.append(message)
        subjects.add(subject)
    yield group


def _access_of(request: Routed) -> Access:
    route = request.route
    return Access(route.subject(request.params), writes=route.method.effect != "read")


def _accesses_of_batch(messages: list[Message]) -> list[Access]:
    """All that a batch touches. A more general subject can only make it wait for more."""
    accesses = {_access_of(message) for message in messages if isinstance(message, Routed)}
    for depth in (2, 1):
        if len(accesses) > _MAX_BATCH_ACCESSES:
            accesses = {Access(access.subject[:depth], access.writes) for access in accesses}
    if all(access.writes for access in accesses):
        return [*accesses]
    return [*accesses, _BATCH_MEMORY]


class Ordering:
    """The pending jobs. The caller takes jobs from `ready`, and reports each to `finish`."""

    def __init__(self) -> None:
        # Every job that is blocked, ready or running: an ordered set, oldest first.
        self.pending: dict[Job, None] = {}
        self.ready: defaultdict[str, deque[Job]] = defaultdict(deque)
        # How many pending accesses have each subject, and how many have one that it includes.
        self._exactly: dict[Subject, int] = {}
        self._within: dict[Subject, int] = {}

    def add(self, job: Job) -> None:
        """Put a job behind the pending ones that it conflicts with."""
        if self._meets_any(job):
            self._wait_for_conflicts(job)
        self.pending[job] = None
        self._count(job, 1)
        if not job.blockers:
            self.ready[job.lane].append(job)

    def _meets_any(self, job: Job) -> bool:
        for access in job.accesses:
            if access.subject in self._within:
                return True
            for length in range(len(access.subject)):
                if access.subject[:length] in self._exactly:
                    return True
        return False

    def _count(self, job: Job, change: int) -> None:
        for access in job.accesses:
            _tally(self._exactly, access.subject, change)
            for length in range(len(access.subject) + 1):
                _tally(self._within, access.subject[:length], change)

    def _wait_for_conflicts(self, job: Job) -> None:
        only_writes = all(access.writes for access in job.accesses)
        for earlier in reversed(self.pending):
            if job.conflicts_with(earlier):
                job.blockers += 1
                earlier.followers.append(job)
                if only_writes and earlier.accesses == job.accesses:
                    break  # That one already waits for all that this job would.

    def take_group(self, lane: str) -> list[Job]:
        """A lane's first ready job, and the others that can run together with it."""
        ready = self.ready[lane]
        group = [ready.popleft()]
        if route := group[0].grouped_by:
            for _ in range(len(ready)):
                job = ready.popleft()
                joins = job.grouped_by is route and len(group) < MAX_TOGETHER
                (group if joins else ready).append(job)
        return group

    def finish(self, job: Job) -> None:
        """Forget a job, and make ready those that waited for it alone."""
        del self.pending[job]
        self._count(job, -1)
        for follower in job.followers:
            follower.blockers -= 1
            if not follower.blockers:
                self.ready[follower.lane].append(follower)


def _tally(counts: dict[Subject, int], subject: Subject, change: int) -> None:
    if total := counts.get(subject, 0) + change:
        counts[subject] = total
    else:
        del counts[subject]
