"""A session for the OpenAI Agents SDK.

Its thread is `openai-agents.<session id>`, and each call of `add_items` is one entry. So a killed
host has stored a tool's call together with its output, or neither.
"""

import asyncio
from collections.abc import Callable
from itertools import islice
from typing import Any, TypeVar

import anyio
import anyio.to_thread

from lifeloop.adapters._store import MAX_CONFLICTS, AnyClient, Log, StateDir, Store, to_json
from lifeloop.client import encode_id
from lifeloop_protocol.errors import PreconditionFailed

__all__ = ["LifeloopSession"]

T = TypeVar("T")


class LifeloopSession:
    """A conversation that outlives its process. Pass it to the runner as `session`."""

    def __init__(
        self,
        session_id: str,
        *,
        session_settings: Any = None,
        state_dir: StateDir = None,
        client: AnyClient = None,
    ) -> None:
        self.session_id = session_id
        if isinstance(session_settings, dict):
            from agents import SessionSettings

            session_settings = SessionSettings().resolve(session_settings)
        self.session_settings = session_settings
        self._store = Store(state_dir, client)
        self._log = Log(self._store, f"openai-agents.{encode_id(str(session_id))}", "items.")
        self._in_order = anyio.CapacityLimiter(1)

    async def get_items(self, limit: int | None = None) -> list[Any]:
        """The conversation, oldest first: all of it, or its last `limit` items."""
        if limit is None and self.session_settings:
            limit = self.session_settings.limit
        return await self._run(self._read, limit)

    async def add_items(self, items: list[Any]) -> None:
        """Add all of the items or none. They are on disk when this returns."""
        if items:
            await self._run(self._log.append, items)

    async def pop_item(self) -> Any:
        """Remove and return the last item, or None if there is none."""
        return await self._run(self._pop)

    async def clear_session(self) -> None:
        await self._run(self._store.client.drop_thread, self._log.thread)

    async def _atomic_replace_items(self, items: list[Any]) -> bool:
        """The SDK's compaction looks for this. Without it, it clears the session and then adds."""
        if type(self).add_items is not LifeloopSession.add_items:
            return False  # A subclass may change what is stored, as to encrypt it.
        await self._run(self._log.replace, items)
        return True

    def close(self) -> None:
        """Does nothing, since a session holds nothing open. Code for `SQLiteSession` calls it."""

    async def _run(self, function: Callable[..., T], *arguments: object) -> T:
        """A cancelled call ends first: the runner then reads the session to learn what it holds."""
        call = anyio.to_thread.run_sync(function, *arguments, limiter=self._in_order)
        task = asyncio.ensure_future(call)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            await asyncio.wait([task])
            raise

    def _read(self, limit: int | None) -> list[Any]:
        limit = None if limit is None or limit < 0 else limit
        items = (item for _, batch in self._log.newest_first(limit) for item in reversed(batch))
        return [item for item in islice(items, limit) if item is not None][::-1]

    def _pop(self) -> Any:
        """An emptied batch stays, since a missing one would read as damage."""
        for _ in range(MAX_CONFLICTS):
            filled = (each for each in self._log.newest_first(1) if each[1] not in ([], [None]))
            row, batch = next(filled, (None, []))
            if row is None:
                return None
            if self._store.swap(self._log.thread, row.key, row.blob, to_json(batch[:-1])):
                return batch[-1]
        raise PreconditionFailed(f"Others keep changing {self._log.thread}")
