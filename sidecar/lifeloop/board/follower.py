"""Keeps asking the sidecar for the board, in a thread, and reports only what is news."""

import threading
from collections.abc import Callable

from msgspec.structs import replace

from lifeloop.client import Client, ClientError
from lifeloop_protocol.errors import LifeloopError
from lifeloop_protocol.work.board import BOARD, Board, GetBoard

POLL_INTERVAL_S = 0.5
TIMEOUT_S = 10


class Follower:
    """One thread makes every call, so an older board never arrives after a newer one."""

    def __init__(
        self,
        client: Client,
        request: GetBoard,
        stamp: str | None,
        report: Callable[[Board | Exception], object],
    ) -> None:
        self.request = request
        self._client = client
        self._stamp = stamp
        self._report = report
        self._woken = threading.Event()
        self._is_stopped = False

    def start(self) -> None:
        threading.Thread(target=self._follow, name="follower", daemon=True).start()

    def stop(self) -> None:
        self._is_stopped = True
        self._woken.set()

    def ask_now(self, request: GetBoard | None = None) -> None:
        """Ask at once, and from now on with `request` if one is given."""
        self.request = request or self.request
        self._woken.set()

    def _follow(self) -> None:
        while True:
            self._woken.wait(POLL_INTERVAL_S)
            self._woken.clear()
            if self._is_stopped:
                return
            self._ask()

    def _ask(self) -> None:
        request = replace(self.request, unless_stamp=self._stamp)
        try:
            board = self._client.call(BOARD, request, timeout_s=TIMEOUT_S)
        except (LifeloopError, ClientError) as error:
            self._stamp = None  # So that the next good answer is news.
            self._report(error)
            return
        self._stamp = board.stamp
        if not board.unchanged:
            self._report(board)
