"""One connection, from its first byte to its last reply.

Theory of operation. A request passes through four stages:

1. Backlog. The reader thread cuts the channel's bytes into frames, and queues them undecoded.
2. Pending. A frame is decoded (`requests.py`) and becomes a job, which waits for the earlier jobs
   that it conflicts with (`ordering.py`).
3. Running. A worker thread runs the job and encodes its reply (`replies.py`). An inline job, such
   as a get, needs no worker: it runs on whichever thread finds it ready.
4. Outbox. The reply is written at once if that takes no waiting, and otherwise by the writer
   thread (`outbox.py`).

There is no scheduler thread, since a hop to one costs more than a whole get. One lock guards every
stage. Whichever thread has news (the reader, a worker or the writer) takes the lock and calls
`_advance`, which moves everything as far as it can go. Whatever may wait is done without the lock:
reading, a worker's job, and the writer's write.

Each stage is bounded, and pressure runs backwards. Unread replies past their budget stop jobs from
starting. Reading still goes on, so a client may write much before it reads. Only when unanswered
requests pass their own budget does the reader wait, and with it the client.

The connection is over when the input has ended and every accepted request has been answered.
"""

import threading
from collections import Counter, deque
from collections.abc import Callable
from queue import SimpleQueue

from lifeloop.core.context import Context
from lifeloop.server.channel import Channel
from lifeloop.server.ordering import BATCHES, INLINE, Job, Ordering
from lifeloop.server.outbox import Outbox
from lifeloop.server.replies import answer_batch, answer_group, answer_inline
from lifeloop.server.requests import Routed, read_frame
from lifeloop_protocol.framing import DetectedFraming, Frame

_WORKERS_PER_LANE = 8
# What a frame costs in memory beyond its bytes, so that millions of tiny ones are bounded too.
_FRAME_OVERHEAD_BYTES = 64


def _start_thread(target: Callable[..., None], *arguments: object) -> None:
    # A daemon, so that one stuck on a pipe or a disk cannot delay the exit.
    threading.Thread(target=target, args=arguments, daemon=True).start()


class Connection:
    """Serves the requests that arrive on one channel. Its public methods suit any thread."""

    def __init__(self, context: Context, channel: Channel) -> None:
        self._context = context
        self._limits = context.limits
        self._channel = channel
        self._framing = DetectedFraming(self._limits.max_frame_bytes)
        self._lock = threading.Lock()
        self._over = threading.Event()
        self.input_ended = False

        self._wake_reader = threading.Condition(self._lock)
        # Each frame, with what it counts for in `_unanswered_bytes`.
        self._backlog: deque[tuple[Frame, int]] = deque()
        self._unanswered_bytes = 0
        self._ordering = Ordering()

        # A worker takes any lane's next group of jobs from here. None tells it to end.
        self._for_workers: SimpleQueue[list[Job] | None] = SimpleQueue()
        self._running_by_lane: Counter[str] = Counter()
        self._idle_workers = 0
        self.outbox = Outbox(channel, self._lock)

    def run(self) -> bool:
        """Serve until the connection is over. True if every accepted request was dealt with."""
        _start_thread(self.outbox.write_until_closed, self._advance)
        _start_thread(self._read_until_end)
        self._over.wait()
        return not (self._unanswered_bytes or self.outbox.queued_bytes)

    def stop(self) -> None:
        """Accept nothing more, and finish what was accepted."""
        with self._lock:
            self.input_ended = True
            self._advance()

    def abandon(self) -> None:
        """Make `run` return now, leaving the threads as they are. The process should then exit."""
        self._over.set()

    def _read_until_end(self) -> None:
        """The reader thread."""
        while data := self._channel.read():
            with self._lock:
                if self.input_ended:
                    return
                frames = self._framing.feed(data)
                if len(frames) == 1 and not (self._unanswered_bytes or self.outbox.queued_bytes):
                    self._accept_alone(frames.pop())
                    continue
                self._accept(frames)
                self._wake_reader.wait_for(self._may_read)
        with self._lock:
            if not self.input_ended:
                self._accept(self._framing.finish())
        self.stop()

    def _may_read(self) -> bool:
        # One request, however large, never keeps the next from being read.
        return (
            self._unanswered_bytes < self._limits.request_budget_bytes
            or len(self._backlog) + len(self._ordering.pending) <= 1
        )

    def _accept(self, frames: list[Frame]) -> None:
        """Move `frames` to the backlog. No reference stays, so each is freed once it is decoded."""
        frames.reverse()
        while frames:
            request_bytes = len(frames[-1]) + _FRAME_OVERHEAD_BYTES
            self._unanswered_bytes += request_bytes
            self._backlog.append((frames.pop(), request_bytes))
        self._advance()

    def _accept_alone(self, frame: Frame) -> None:
        """Take a frame while every stage is empty. An inline request then needs none of them."""
        content = read_frame(frame, self._limits)
        if type(content) is not Routed or not content.route.inline:
            request_bytes = len(frame) + _FRAME_OVERHEAD_BYTES
            self._unanswered_bytes += request_bytes
            self._ordering.add(Job(content, request_bytes))
        elif (reply := answer_inline(self._context, content)) and self.outbox.send_alone(
            self._framing.wrap(reply)
        ):
            return
        self._advance()

    def _advance(self) -> None:
        """Move everything along as far as it can go now. The caller holds the lock."""
        outbox = self.outbox
        pending = self._ordering.pending
        ready_inline = self._ordering.ready[INLINE]
        while outbox.queued_bytes < self._limits.reply_budget_bytes:
            if ready_inline:
                jobs = [ready_inline.popleft()]
                self._finish(jobs, self._run(jobs))
            elif self._backlog and len(pending) < self._limits.max_pending_requests:
                self._admit(*self._backlog.popleft())
            else:
                self._start_ready_jobs()
                break
        outbox.flush()
        if outbox.closed:  # Nobody is left to read a reply.
            self.input_ended = True
        if self.input_ended and not (self._unanswered_bytes or outbox.queued_bytes):
            self._end()
        if self._may_read():
            self._wake_reader.notify()

    def _admit(self, frame: Frame, request_bytes: int) -> None:
        """Decode a frame, and make it a pending job."""
        content = read_frame(frame, self._limits)
        if not self._ordering.pending and type(content) is Routed and content.route.inline:
            # Most gets have nothing to wait for, so they skip the cost of being a job.
            self._reply(answer_inline(self._context, content), request_bytes)
        else:
            self._ordering.add(Job(content, request_bytes))

    def _start_ready_jobs(self) -> None:
        """Give each lane's ready jobs to workers, up to its share, starting workers as needed."""
        for lane, ready in self._ordering.ready.items():
            while ready and self._running_by_lane[lane] < _WORKERS_PER_LANE:
                self._running_by_lane[lane] += 1
                if self._idle_workers:
                    self._idle_workers -= 1
                else:
                    _start_thread(self._run_jobs_until_end)
                self._for_workers.put(self._ordering.take_group(lane))

    def _run_jobs_until_end(self) -> None:
        """A worker thread."""
        while jobs := self._for_workers.get():
            replies = self._run(jobs)
            with self._lock:
                self._running_by_lane[jobs[0].lane] -= 1
                self._idle_workers += 1
                self._finish(jobs, replies)
                self._advance()
            del jobs, replies  # An idle worker must not keep a large reply alive.

    def _run(self, jobs: list[Job]) -> list[bytes | None]:
        messages = [message for job in jobs for message in job.take_messages()]
        if jobs[0].lane == BATCHES:  # A batch is never grouped with other jobs.
            return [answer_batch(self._context, messages)]
        return answer_group(self._context, messages)

    def _finish(self, jobs: list[Job], replies: list[bytes | None]) -> None:
        for job, reply in zip(jobs, replies, strict=True):
            self._ordering.finish(job)
            self._reply(reply, job.request_bytes)

    def _reply(self, reply: bytes | None, request_bytes: int) -> None:
        """Count a request as answered. A notification has no reply to queue."""
        self._unanswered_bytes -= request_bytes
        if reply is not None:
            self.outbox.add(self._framing.wrap(reply))

    def _end(self) -> None:
        """Let the writer and the workers go, all idle by now, and make `run` return."""
        self.outbox.close()
        for _ in range(self._idle_workers):
            self._for_workers.put(None)
        self._idle_workers = 0
        self._over.set()
