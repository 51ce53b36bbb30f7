"""A session store for the Claude Agent SDK.

A session is the thread `claude-agent.<project key>.<session id>`, with one log for its own
transcript and one for each subpath. The thread `claude-agent.<project key>` has an entry for each
session with its summary, so that listing sessions reads no transcript. A summary that is damaged or
lost is made again from its transcript.
"""

import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import anyio
import anyio.to_thread
from claude_agent_sdk import fold_session_summary  # type: ignore[import-not-found, unused-ignore]

from lifeloop.adapters._store import AnyClient, Damage, Log, StateDir, Store, from_json, to_json
from lifeloop.client import decode_id, encode_id
from lifeloop_protocol import continuation as wire
from lifeloop_protocol.errors import StorageFailure

__all__ = ["LifeloopSessionStore"]

T = TypeVar("T")
Key = Any  # The SDK's `SessionKey`, or for subkeys one without a subpath.

# Two ids share a thread's name.
_ID_CHARS = 120
_MAIN = "main."
# Under this, an entry for each subpath holds its text, which a shortened name does not.
_SUBPATHS = "subpath."


def _project_thread(project_key: str) -> str:
    return f"claude-agent.{encode_id(project_key, _ID_CHARS)}"


def _session_name(key: Key) -> str:
    return encode_id(key["session_id"], _ID_CHARS)


def _batches(log: Log) -> list[tuple[wire.ListedKey, list[Any]]]:
    """A transcript's entries that hold anything, oldest first."""
    batches = [
        (row, [each for each in batch if each is not None]) for row, batch in log.newest_first()
    ]
    return [(row, batch) for row, batch in reversed(batches) if batch]


class LifeloopSessionStore:
    """Transcripts that outlive their process. Give it as the option `session_store`."""

    def __init__(self, *, state_dir: StateDir = None, client: AnyClient = None) -> None:
        self._store = Store(state_dir, client)
        self._in_order = anyio.CapacityLimiter(1)

    async def append(self, key: Key, entries: list[Any]) -> None:
        """Add all of the entries or none. They are on disk when this returns."""
        if entries:
            await self._run(self._append, key, entries)

    async def load(self, key: Key) -> list[Any] | None:
        """A transcript, or None if there is none. A repeated uuid replaces its first entry."""
        return await self._run(self._load, key)

    async def list_sessions(self, project_key: str) -> list[Any]:
        summaries = await self.list_session_summaries(project_key)
        return [{"session_id": each["session_id"], "mtime": each["mtime"]} for each in summaries]

    async def list_session_summaries(self, project_key: str) -> list[Any]:
        return await self._run(self._summaries, project_key)

    async def list_subkeys(self, key: Key) -> list[str]:
        return await self._run(self._subpaths, key)

    async def delete(self, key: Key) -> None:
        """Remove one subpath, or without one the session and all of its subpaths."""
        await self._run(self._delete, key)

    async def _run(self, function: Callable[..., T], *arguments: object) -> T:
        return await anyio.to_thread.run_sync(function, *arguments, limiter=self._in_order)

    def _log(self, key: Key) -> Log:
        thread = f"{_project_thread(key['project_key'])}.{_session_name(key)}"
        subpath = key.get("subpath")
        return Log(self._store, thread, f"sub.{encode_id(subpath)}." if subpath else _MAIN)

    def _listed_at(self, key: Key) -> tuple[str, str]:
        """The thread and key of the entry by which a session or a subpath is listed."""
        if subpath := key.get("subpath"):
            return self._log(key).thread, _SUBPATHS + encode_id(subpath)
        return _project_thread(key["project_key"]), _session_name(key)

    def _subpaths(self, key: Key) -> list[str]:
        thread = self._log(key).thread
        names = {name.split(".")[1] for name in self._store.keys(thread, "sub.")}
        logs = {name: Log(self._store, thread, f"sub.{name}.") for name in names}
        return [each["subpath"] for each in self._records(thread, _SUBPATHS, logs, key, "subpath")]

    def _summaries(self, project_key: str) -> list[Any]:
        thread = _project_thread(project_key)
        threads = self._store.threads(f"{thread}.")
        logs = {each.rpartition(".")[2]: Log(self._store, each, _MAIN) for each in threads}
        records = self._records(thread, "", logs, {"project_key": project_key}, "session_id")
        return [each["summary"] for each in records]

    def _records(
        self, thread: str, prefix: str, logs: dict[str, Log], key: Key, field: str
    ) -> Iterator[dict[str, Any]]:
        """What lists each of some logs. They are given by their encoded `field` of a key."""
        for page in self._store.pages(wire.List(thread=thread, prefix=prefix, include_blobs=True)):
            for row in page.keys:
                logs.pop(row.key.removeprefix(prefix), None)
                yield from_json(thread, row.key, row.blob, dict)
        for name, log in logs.items():
            if _batches(log):
                try:
                    text = decode_id(name)
                except ValueError:  # Only that entry had the whole of a shortened id.
                    raise Damage(f"{thread}/{prefix}{name} is damaged or missing") from None
                yield self._record({**key, field: text})

    def _record(self, key: Key) -> dict[str, Any]:
        """What lists a subpath or a session, made from nothing but its key and its transcript."""
        if subpath := key.get("subpath"):
            return {"subpath": subpath}
        log, through = self._log(key), 0
        summary = fold_session_summary(None, key, [])
        for row, batch in _batches(log):
            summary = fold_session_summary(summary, key, batch)
            summary["mtime"], through = row.written_at_epoch_s * 1000, log.number_of(row.key)
        return {"summary": summary, "through": through}

    def _append(self, key: Key, entries: list[Any]) -> None:
        log, listed_at = self._log(key), self._listed_at(key)
        # Read first: if this fails, the SDK's retry must not find the batch stored already.
        try:
            old = self._store.blob(*listed_at)
        except StorageFailure:
            self._store.client.drop(*listed_at)
            old = None
        appended = log.append(entries)

        def summarize(old: bytes | None) -> bytes:
            record = {} if old is None else from_json(*listed_at, old, dict)
            through = log.number_of(appended)
            if record.get("through") == through - 1:
                summary = fold_session_summary(record["summary"], key, entries)
                record = {"summary": summary, "through": through}
            else:  # The session is new, or a killed or another host has added to it.
                record = self._record(key)
            record["summary"]["mtime"] = time.time_ns() // 1_000_000
            return to_json(record)

        if not key.get("subpath"):
            self._store.update(*listed_at, summarize, old)
        elif old is None:
            self._store.update(*listed_at, lambda _: to_json(self._record(key)), None)

    def _load(self, key: Key) -> list[Any] | None:
        entries: dict[object, Any] = {}
        for _, batch in _batches(self._log(key)):
            for entry in batch:
                entries[entry.get("uuid") or object()] = entry
        return list(entries.values()) or None

    def _delete(self, key: Key) -> None:
        """What lists it goes last, so that a delete which was killed can be found and repeated."""
        client, log = self._store.client, self._log(key)
        if key.get("subpath"):
            if self._store.keys(log.thread, log.prefix):
                log.replace([])
        else:
            client.drop_thread(log.thread)
        client.drop(*self._listed_at(key))
