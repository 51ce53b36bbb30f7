"""A checkpointer for LangGraph.

Its thread is `langgraph.<thread id>`. A checkpoint is the entry `<namespace>.<id>.checkpoint`, and
each task's writes to it are `<namespace>.<id>.writes.<task id>`. Checkpoint ids rise with time, so
a namespace read backwards gives the newest checkpoint's writes, then that checkpoint, and so on.
"""

# mypy: disable-error-code="import-not-found, misc, no-any-return, unused-ignore"

import heapq
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Sequence
from functools import lru_cache, partial, wraps
from itertools import chain, islice
from typing import Any, TypeVar

import anyio.to_thread
import msgspec
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    get_checkpoint_id,
    get_checkpoint_metadata,
)
from langgraph.checkpoint.serde.base import SerializerProtocol
from msgspec import Struct

from lifeloop.adapters._store import AnyClient, Damage, StateDir, Store
from lifeloop.client import encode_id
from lifeloop_protocol import continuation as wire

__all__ = ["LifeloopSaver"]

T = TypeVar("T")
# What LangGraph's serializer makes of a value: its format's name, and its bytes.
Serialized = tuple[str, bytes]

_THREADS = "langgraph."
_CHECKPOINT = "checkpoint"
# Three ids share a key.
_NAMESPACE_CHARS, _ID_CHARS = 110, 64
# The newest checkpoint usually has the writes of at most one task.
_FIRST_PAGE = 2
_REMEMBERED_CHECKPOINTS = 1024


class _Saved(Struct):
    """A checkpoint's entry, in MessagePack. It has the ids, since names may be shortened."""

    thread_id: str
    namespace: str
    checkpoint_id: str
    parent_id: str | None
    checkpoint: Serialized
    metadata: Serialized
    # At least this many tasks had written to the parent, so fewer means that an entry is lost.
    parent_task_count: int = 0

    def config(self, checkpoint_id: str) -> RunnableConfig:
        ids = {"thread_id": self.thread_id, "checkpoint_ns": self.namespace}
        return {"configurable": {**ids, "checkpoint_id": checkpoint_id}}


class _Write(Struct):
    """One of a task's writes. Its entry is a list of these, in MessagePack."""

    task_path: str
    task_id: str
    index: int
    channel: str
    value: Serialized


def _thread(thread_id: object) -> str:
    return _THREADS + encode_id(str(thread_id))


def _name(checkpoint_id: str | None) -> str:
    """A checkpoint's part of a key, or nothing without an id."""
    return f"{encode_id(checkpoint_id, _ID_CHARS)}." if checkpoint_id else ""


def _prefix(namespace: str, checkpoint_id: str | None = None) -> str:
    """What the keys of a namespace begin with, or those of one of its checkpoints."""
    return f"{encode_id(namespace, _NAMESPACE_CHARS)}.{_name(checkpoint_id)}"


def _place(config: RunnableConfig) -> tuple[str, str]:
    """The thread and the namespace that a config names."""
    ids = config["configurable"]
    return _thread(ids["thread_id"]), ids.get("checkpoint_ns") or ""


def _decode(blob: bytes | None, kind: type[T], thread: str, key: str) -> T:
    """A disk without checksums shows its damage only here."""
    try:
        return msgspec.msgpack.decode(blob or b"", type=kind)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Damage(f"{thread}/{key} is damaged: {error}") from None


def _needs_parent_for(found: CheckpointTuple) -> set[str]:
    """The delta channels whose values this checkpoint leaves to its ancestors."""
    deltas = set(found.metadata.get("counters_since_delta_snapshot") or ())
    written = deltas & found.checkpoint["channel_versions"].keys()
    return written - found.checkpoint["channel_values"].keys()


def _task_ids(found: CheckpointTuple) -> set[str]:
    return {task_id for task_id, _, _ in found.pending_writes or ()}


def _in_a_thread(method: Callable[..., T]) -> Callable[..., Coroutine[Any, Any, T]]:
    """A method's async twin. It looks the method up by name, so a subclass overrides both."""

    @wraps(method)
    async def twin(self: object, *args: object, **kwargs: object) -> T:
        bound = getattr(self, method.__name__)
        return await anyio.to_thread.run_sync(partial(bound, *args, **kwargs))

    return twin


class LifeloopSaver(BaseCheckpointSaver[Any]):
    """Checkpoints that outlive their process, for sync and async graphs alike."""

    def __init__(
        self,
        *,
        serde: SerializerProtocol | None = None,
        state_dir: StateDir = None,
        client: AnyClient = None,
    ) -> None:
        super().__init__(serde=serde)
        self._store = Store(state_dir, client)
        # The tasks known to have written to a checkpoint. Asking would list its thread each step.
        self._tasks_of = lru_cache(_REMEMBERED_CHECKPOINTS)(lambda thread, prefix: set[str]())

    def get_next_version(self, current: Any, channel: None) -> Any:
        """Count on, also in a thread that came from LangGraph's own savers, which count in text."""
        if isinstance(current, str):
            return f"{int(current.split('.')[0]) + 1:032}"
        return (current or 0) + 1

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        thread, namespace = _place(config)
        saved = _Saved(
            str(config["configurable"]["thread_id"]),
            namespace,
            checkpoint["id"],
            get_checkpoint_id(config),
            self.serde.dumps_typed(checkpoint),
            self.serde.dumps_typed(get_checkpoint_metadata(config, metadata)),
            len(self._tasks_of(thread, _prefix(namespace, get_checkpoint_id(config)))),
        )
        key = _prefix(namespace, saved.checkpoint_id) + _CHECKPOINT
        self._store.put(thread, key, msgspec.msgpack.encode(saved))
        return saved.config(saved.checkpoint_id)

    def put_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        """A task's first write at an index stays, but an error or an interrupt is replaced."""
        thread, namespace = _place(config)
        prefix = _prefix(namespace, config["configurable"]["checkpoint_id"])
        key = f"{prefix}writes.{encode_id(task_id, _ID_CHARS)}"
        dump = self.serde.dumps_typed
        new = [
            _Write(task_path, task_id, WRITES_IDX_MAP.get(channel, index), channel, dump(value))
            for index, (channel, value) in enumerate(writes)
        ]

        def merge(old: bytes | None) -> bytes:
            stored = [] if old is None else _decode(old, list[_Write], thread, key)
            by_index = {write.index: write for write in stored}
            by_index |= {w.index: w for w in new if w.index < 0 or w.index not in by_index}
            return msgspec.msgpack.encode([*by_index.values()])

        if new:
            self._store.update(thread, key, merge, None)
            self._tasks_of(thread, prefix).add(task_id)

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        thread, namespace = _place(config)
        prefix = _prefix(namespace, get_checkpoint_id(config))
        if found := next(self._newest_first(thread, prefix), None):
            tasks = self._tasks_of(thread, _prefix(namespace, found.checkpoint["id"]))
            tasks.clear()  # The thread may have been restored from a backup.
            tasks.update(_task_ids(found))
        return found

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        """The checkpoints of one thread, or of all, newest first."""
        ids = config["configurable"] if config else {}
        every_thread = self._store.threads(_THREADS)
        namespace, only = ids.get("checkpoint_ns"), _name(ids.get("checkpoint_id"))
        end = _name(get_checkpoint_id(before) if before else None) or "~"
        histories = (
            self._newest_first(thread, prefix + only, prefix + end)
            for thread in ([_thread(ids["thread_id"])] if "thread_id" in ids else every_thread)
            for prefix in (self._namespaces(thread) if namespace is None else [_prefix(namespace)])
        )
        found = (
            each
            for each in heapq.merge(*histories, key=lambda one: one.checkpoint["id"], reverse=True)
            if all(each.metadata.get(name) == value for name, value in (filter or {}).items())
        )
        return islice(found, None if limit is None else max(limit, 0))

    async def alist(
        self, config: RunnableConfig | None, **options: Any
    ) -> AsyncIterator[CheckpointTuple]:
        found = await anyio.to_thread.run_sync(partial(self.list, config, **options))
        while each := await anyio.to_thread.run_sync(next, found, None):
            yield each

    def get_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> dict[str, Any]:
        """As LangGraph's own, but ancestors are read in pages, and a loss raises."""
        histories: dict[str, Any] = {channel: {"writes": []} for channel in channels}
        for ancestor in self._ancestors(config, set(channels)):
            for channel, history in histories.items():
                if "seed" not in history:
                    writes = ancestor.pending_writes or []
                    history["writes"][:0] = [write for write in writes if write[1] == channel]
                    if channel in (values := ancestor.checkpoint["channel_values"]):
                        history["seed"] = values[channel]
        return histories

    def delete_thread(self, thread_id: str) -> None:
        self._store.client.drop_thread(_thread(thread_id))

    def delete_for_runs(self, run_ids: Sequence[str]) -> None:
        """Remove these runs' checkpoints, newest first. It reads every thread to find them.

        If a checkpoint that is to stay is built from one of them, it raises and removes nothing.
        """
        wanted = set(map(str, run_ids))
        if not wanted:
            return
        doomed = []
        for thread in self._store.threads(_THREADS):
            needed = set()
            histories = (self._newest_first(thread, prefix) for prefix in self._namespaces(thread))
            for found in chain.from_iterable(histories):
                run_id, checkpoint_id = str(found.metadata.get("run_id")), found.checkpoint["id"]
                if run_id in wanted:
                    if checkpoint_id in needed:
                        raise ValueError(
                            f"A later run's delta channels in {thread} are built from run {run_id}."
                            " Delete the later runs with it, or the whole thread"
                        )
                    doomed.append((thread, _prefix(_place(found.config)[1], checkpoint_id)))
                elif found.parent_config and _needs_parent_for(found):
                    needed.add(get_checkpoint_id(found.parent_config))
        for thread, prefix in doomed:
            self._store.client.drop_range(thread, prefix, keep_last=0)

    def copy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        """Copy oldest first, so that a copy which was killed is an earlier state of the thread.

        The target must be new, or hold such a copy: two histories would merge into a wrong one.
        """
        source, target = _thread(source_thread_id), _thread(target_thread_id)
        if not set(self._store.keys(target)) <= set(self._store.keys(source)):
            raise ValueError(f"{target} has checkpoints of its own. Delete it, or copy to another")
        for row in self._store.rows(wire.List(thread=source, include_blobs=True)):
            is_checkpoint = row.key.split(".")[2:] == [_CHECKPOINT]
            kind: Any = _Saved if is_checkpoint else list[_Write]
            entry = _decode(row.blob, kind, source, row.key)
            if is_checkpoint:
                entry.thread_id = str(target_thread_id)
            self._store.put(target, row.key, msgspec.msgpack.encode(entry))

    def prune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        """Keep each namespace's newest checkpoint and what it needs, or with "delete" nothing."""
        if strategy not in ("keep_latest", "delete"):
            raise ValueError(f'strategy must be "keep_latest" or "delete", not {strategy!r}')
        if isinstance(thread_ids, str):
            raise TypeError("thread_ids must be a list of ids")
        for thread_id in thread_ids:
            if strategy == "delete":
                self.delete_thread(thread_id)
                continue
            thread = _thread(thread_id)
            for prefix in self._namespaces(thread):
                if newest := next(self._newest_first(thread, prefix), None):
                    needed = [newest, *self._ancestors(newest.config, _needs_parent_for(newest))]
                    oldest = prefix + _name(min(each.checkpoint["id"] for each in needed))
                    self._store.client.drop_range(thread, prefix, keep_last=0, before=oldest)

    aput = _in_a_thread(put)
    aput_writes = _in_a_thread(put_writes)
    aget_tuple = _in_a_thread(get_tuple)
    aget_delta_channel_history = _in_a_thread(get_delta_channel_history)
    adelete_thread = _in_a_thread(delete_thread)
    adelete_for_runs = _in_a_thread(delete_for_runs)
    acopy_thread = _in_a_thread(copy_thread)
    aprune = _in_a_thread(prune)

    def _namespaces(self, thread: str) -> set[str]:
        """The `_prefix` of each of a thread's namespaces."""
        return {key.partition(".")[0] + "." for key in self._store.keys(thread)}

    def _newest_first(
        self, thread: str, prefix: str, before: str | None = None
    ) -> Iterator[CheckpointTuple]:
        return (found for found, _ in self._read(thread, prefix, before))

    def _read(
        self, thread: str, prefix: str, before: str | None = None
    ) -> Iterator[tuple[CheckpointTuple, int]]:
        """A range's checkpoints, newest first, each with how many tasks its parent must have."""
        request = wire.List(
            thread=thread,
            prefix=prefix,
            before=before,
            reverse=True,
            limit=_FIRST_PAGE,
            include_blobs=True,
        )
        load = self.serde.loads_typed
        # Writes may be stored before their checkpoint, so a kill can leave some that have none.
        owner, writes = [""], list[_Write]()
        for row in self._store.rows(request):
            parts = row.key.split(".")
            if parts[:2] != owner:
                owner, writes = parts[:2], []
            if parts[2:] != [_CHECKPOINT]:
                writes += _decode(row.blob, list[_Write], thread, row.key)
                continue
            saved = _decode(row.blob, _Saved, thread, row.key)
            writes.sort(key=lambda write: (write.task_path, write.task_id, write.index))
            found = CheckpointTuple(
                saved.config(saved.checkpoint_id),
                load(saved.checkpoint),
                load(saved.metadata),
                saved.config(saved.parent_id) if saved.parent_id else None,
                [(write.task_id, write.channel, load(write.value)) for write in writes],
            )
            yield found, saved.parent_task_count

    def _ancestors(self, config: RunnableConfig, channels: set[str]) -> Iterator[CheckpointTuple]:
        """A checkpoint's parent, its parent and so on, until each channel has had a whole value."""
        thread, namespace = _place(config)
        older = self._read(thread, _prefix(namespace, get_checkpoint_id(config)))
        found, task_count = next(older, (None, 0))
        while channels and found and found.parent_config:
            parent_id = found.parent_config["configurable"]["checkpoint_id"]
            parent, next_count = next(older, (None, 0))
            if not parent or parent.checkpoint["id"] != parent_id:  # The first, or past a fork.
                end = _prefix(namespace, parent_id) + "~"
                older = self._read(thread, _prefix(namespace), end)
                parent, next_count = next(older, (None, 0))
            if not parent or parent.checkpoint["id"] != parent_id:
                if written := channels & found.checkpoint["channel_versions"].keys():
                    raise Damage(
                        f"{thread} lacks checkpoint {parent_id}, which {min(written)} is built from"
                    )
                return
            if len(_task_ids(parent)) < task_count:
                raise Damage(
                    f"{thread} lacks a task's writes to checkpoint {parent_id},"
                    f" which {min(channels)} may be built from"
                )
            found, task_count = parent, next_count
            yield found
            channels = channels - found.checkpoint["channel_values"].keys()
