"""One connection, from its first byte to its last reply.

Frames wait in a backlog, become jobs, and leave as replies. Each stage is bounded. When replies
go unread, jobs stop starting but reading goes on, so a client may write much before it reads.

One lock guards all of it. Whichever thread has news (the reader, a worker or the writer) takes
the lock and moves everything along itself: a hop through an event loop costs more than a get.
"""

import threading
from collections import Counter, deque
from queue import SimpleQueue

from lifeloop.core.context import Context
from lifeloop.server.ordering import INLINE, Job, Ordering
from lifeloop.server.replies import answer, answer_batch
from lifeloop.server.requests import Call, read_frame
from lifeloop.server.stdio import Output, read_input
from lifeloop_protocol.framing import DetectedFraming, Frame

THREADS_PER_LANE = 8
# What a frame costs in memory beyond its bytes, so that millions of tiny ones are bounded too.
FRAME_OVERHEAD_BYTES = 64


class Connection:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._limits = context.limits
        self._lock = threading.Lock()
        self._room = threading.Condition(self._lock)
        self._reader_waits = False
        self._framing = DetectedFraming(self._limits.max_frame_bytes)
        self.output = Output(self._lock, self._advance)
        self._ordering = Ordering()
        self._backlog: deque[tuple[Frame, int]] = deque()
        self._held_bytes = 0
        self._started: SimpleQueue[Job] = SimpleQueue()
        self._running: Counter[str] = Counter()
        self._idle_workers = 0
        self._done = threading.Event()
        self.input_ended = False

    def run(self) -> bool:
        """Serve until the input ends. True if every accepted request was dealt with."""
        # Our threads are daemons, so that one stuck on a pipe or a disk cannot delay the exit.
        threading.Thread(target=self._read, daemon=True).start()
        self._done.wait()
        return not (self._held_bytes or self.output.queued_bytes)

    def stop(self) -> None:
        """Accept nothing more, and finish what was accepted."""
        with self._lock:
            self.input_ended = True
            self._advance()

    def abandon(self) -> None:
        self._done.set()

    def _read(self) -> None:
        while data := read_input():
            with self._lock:
                if self.input_ended:
                    return
                self._accept(self._framing.feed(data))
                while not self._may_read():
                    self._reader_waits = True
                    self._room.wait()
        with self._lock:
            self._accept(self._framing.finish())
        self.stop()

    def _may_read(self) -> bool:
        # One request, however large, never keeps the next from being read.
        return (
            self._held_bytes < self._limits.request_budget_bytes
            or len(self._backlog) + len(self._ordering.pending) <= 1
        )

    def _accept(self, frames: list[Frame]) -> None:
        frames.reverse()
        while frames:  # Emptied, so that a large frame is freed as soon as it is decoded.
            size = len(frames[-1]) + FRAME_OVERHEAD_BYTES
            self._held_bytes += size
            self._backlog.append((frames.pop(), size))
        self._advance()

    def _advance(self) -> None:
        """Move everything along as far as it can go now."""
        ordering, output, limits = self._ordering, self.output, self._limits
        inline = ordering.ready[INLINE]
        while output.queued_bytes < limits.reply_budget_bytes:
            if inline:
                job = inline.popleft()
                self._finish(job, self._answer(job))
            elif self._backlog and len(ordering.pending) < limits.max_pending_requests:
                self._admit(*self._backlog.popleft())
            else:
                if ordering.pending:
                    self._start_jobs()
                break
        output.flush()
        self.input_ended |= output.closed
        if self.input_ended and not (self._held_bytes or output.queued_bytes):
            self._done.set()
        if self._reader_waits and self._may_read():
            self._reader_waits = False
            self._room.notify()

    def _admit(self, frame: Frame, size: int) -> None:
        work = read_frame(frame, self._limits)
        if self._ordering.pending or not (type(work) is Call and work.route.inline):
            self._ordering.add(Job(work, size))
        else:  # There is nothing to wait for, as with most gets.
            self._reply(answer(self._context, work), size)

    def _start_jobs(self) -> None:
        for lane, ready in self._ordering.ready.items():
            while ready and self._running[lane] < THREADS_PER_LANE:
                self._running[lane] += 1
                if self._idle_workers:
                    self._idle_workers -= 1
                else:
                    threading.Thread(target=self._work_forever, daemon=True).start()
                self._started.put(ready.popleft())

    def _work_forever(self) -> None:
        while True:
            self._work(self._started.get())

    def _work(self, job: Job) -> None:
        reply = self._answer(job)
        with self._lock:
            self._running[job.lane] -= 1
            self._idle_workers += 1
            self._finish(job, reply)
            self._advance()

    def _answer(self, job: Job) -> bytes | None:
        work, job.work = job.work, []  # A finished job must not keep its blob alive.
        if isinstance(work, list):
            return answer_batch(self._context, work)
        return answer(self._context, work)

    def _finish(self, job: Job, reply: bytes | None) -> None:
        self._ordering.finish(job)
        self._reply(reply, job.size)

    def _reply(self, reply: bytes | None, request_bytes: int) -> None:
        self._held_bytes -= request_bytes
        if reply is not None:
            self.output.add(self._framing.wrap(reply))
