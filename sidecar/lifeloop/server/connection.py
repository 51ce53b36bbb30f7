"""One connection, from its first byte to its last reply.

Frames wait in a backlog, become jobs, and leave as replies. Each stage is bounded. When replies
go unread, jobs stop starting but reading goes on, so a client may write much before it reads.
"""

import logging
import os
import signal
from collections import Counter, deque

import anyio
import anyio.abc
import anyio.to_thread

from lifeloop.context import Context
from lifeloop.server.dispatch import answer, answer_batch
from lifeloop.server.messages import read_frame
from lifeloop.server.ordering import INLINE, Job, Ordering
from lifeloop.server.stdio import Input, Output, StderrLog
from lifeloop_protocol.framing import END_BYTES, DetectedFraming, Frame

log = logging.getLogger(__name__)

THREADS_PER_LANE = 8
# What a frame costs in memory beyond its bytes, so that millions of tiny ones are bounded too.
FRAME_OVERHEAD_BYTES = 64
WATCH_INTERVAL_S = 0.2
# How long accepted work may go on after a signal, and replies lie unread after the end of input.
SIGNAL_GRACE_S = 5
UNREAD_GRACE_S = 60


def serve(context: Context, parent_pid: int) -> int:
    """Serve stdio until it ends. The status is 0 if every accepted request was dealt with."""
    logging.basicConfig(handlers=[StderrLog()], format="%(message)s")
    logging.captureWarnings(True)

    async def run() -> int:
        async with anyio.create_task_group() as tasks:
            connection = Connection(context, tasks)
            connection.start(parent_pid)
        return 0 if connection.is_idle() else 1

    return anyio.run(run)


def _weigh(frame: Frame) -> int:
    size = len(frame) if isinstance(frame, bytes | bytearray) else 2 * END_BYTES
    return size + FRAME_OVERHEAD_BYTES


class Connection:
    def __init__(self, context: Context, tasks: anyio.abc.TaskGroup) -> None:
        self._context = context
        self._limits = context.limits
        self._tasks = tasks
        self._framing = DetectedFraming(self._limits.max_frame_bytes)
        self._output = Output()
        self._ordering = Ordering()
        self._backlog: deque[Frame] = deque()
        self._held_bytes = 0
        self._running: Counter[str] = Counter()
        self._threads = anyio.CapacityLimiter(float("inf"))  # The lanes do the limiting.
        self._reading = anyio.CancelScope()
        self._input_ended = False
        self._room: anyio.Event | None = None

    def start(self, parent_pid: int) -> None:
        self._tasks.start_soon(self._stop_on_signal)
        self._tasks.start_soon(self._watch_host, parent_pid)
        self._tasks.start_soon(self._output.drain_forever, self._advance)
        self._tasks.start_soon(self._read)

    def is_idle(self) -> bool:
        return not (self._held_bytes or self._output.queued_bytes)

    async def _read(self) -> None:
        source = Input()
        with self._reading:
            while data := await source.read():
                self._accept(self._framing.feed(data))
                while not self._may_read():
                    self._room = anyio.Event()
                    await self._room.wait()
            self._accept(self._framing.finish())
        self._input_ended = True
        self._advance()

    def _may_read(self) -> bool:
        # One request, however large, never keeps the next from being read.
        return (
            self._held_bytes < self._limits.request_budget_bytes
            or len(self._backlog) + len(self._ordering.pending) <= 1
        )

    def _accept(self, frames: list[Frame]) -> None:
        self._held_bytes += sum(map(_weigh, frames))
        self._backlog += frames
        frames.clear()  # So that a large frame is freed as soon as it is decoded.
        self._advance()

    def _advance(self) -> None:
        """Move everything along as far as it can go now."""
        self._output.flush()
        inline = self._ordering.ready[INLINE]
        while self._may_reply():
            if inline:
                job = inline.popleft()
                self._finish(job, self._answer(job))
            elif self._backlog and len(self._ordering.pending) < self._limits.max_pending_requests:
                self._admit(self._backlog.popleft())
            else:
                break
        for lane, ready in self._ordering.ready.items():
            while ready and self._running[lane] < THREADS_PER_LANE and self._may_reply():
                self._running[lane] += 1
                self._tasks.start_soon(self._run_in_thread, ready.popleft())
        self._output.flush()
        if self._output.closed:
            self._reading.cancel()
        if self._room and self._may_read():
            self._room.set()
            self._room = None
        if self._input_ended and self.is_idle():
            self._tasks.cancel_scope.cancel()

    def _may_reply(self) -> bool:
        return self._output.queued_bytes < self._limits.reply_budget_bytes

    def _admit(self, frame: Frame) -> None:
        self._ordering.add(Job(read_frame(frame, self._limits), _weigh(frame)))

    def _answer(self, job: Job) -> bytes | None:
        work, job.work = job.work, []  # A finished job must not keep its blob alive.
        if isinstance(work, list):
            return answer_batch(self._context, work)
        return answer(self._context, work)

    async def _run_in_thread(self, job: Job) -> None:
        reply = await anyio.to_thread.run_sync(
            self._answer, job, abandon_on_cancel=True, limiter=self._threads
        )
        self._running[job.lane] -= 1
        self._finish(job, reply)
        self._advance()

    def _finish(self, job: Job, reply: bytes | None) -> None:
        self._ordering.finish(job)
        self._held_bytes -= job.size
        if reply is not None:
            self._output.add(self._framing.wrap(reply))

    async def _stop_on_signal(self) -> None:
        with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
            await anext(signals)
            self._reading.cancel()
            with anyio.move_on_after(SIGNAL_GRACE_S):
                await anext(signals)
        self._tasks.cancel_scope.cancel()

    async def _watch_host(self, parent_pid: int) -> None:
        """A dead host's other children may hold our pipes open, so their end is not enough."""
        written, unread_s = 0, 0.0
        while unread_s < UNREAD_GRACE_S:
            await anyio.sleep(WATCH_INTERVAL_S)
            if os.getppid() != parent_pid:
                self._reading.cancel()
            stuck = self._output.queued_bytes and self._output.written_bytes == written
            unread_s = unread_s + WATCH_INTERVAL_S if stuck and self._input_ended else 0
            written = self._output.written_bytes
        log.warning("giving up: the input has ended and nobody reads the replies")
        self._tasks.cancel_scope.cancel()
