"""The proof ladder, for steps and goals alike: what is proven, and by what.

The shared files hold only what the TypeScript package keeps. A binding, in a file of our own, ties
one of their proofs to the exact words that it proved.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Self, cast, get_args

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from lifeloop.core.clock import iso_time
from lifeloop.formats.session_ids import native_id
from lifeloop.notebook.files.folder import Store
from lifeloop_protocol.evidence import Proof
from lifeloop_protocol.notebook.common import Status

OWN_FORMAT = "lifeloop.notebook.v1"
NOTEBOOK_FILE = "lifeloop.json"


class StoredProof(Struct, rename="camel"):
    tool_use_id: str
    session_id: str
    tool_name: str
    input_hash: str
    result_digest: str
    verified_at: str

    @property
    def key(self) -> str:
        return f"{self.session_id} {self.tool_use_id} {self.verified_at}"


class Binding(Struct, omit_defaults=True):
    text: str
    session_id: str
    command: str | None = None


class OwnFile(Struct):
    format: str = OWN_FORMAT
    bindings: dict[str, Binding] = {}

    def __post_init__(self) -> None:
        if self.format != OWN_FORMAT:
            raise ValueError(f"Unknown format {self.format!r}; this Lifeloop reads {OWN_FORMAT}")

    def text(self) -> str:
        return msgspec.json.format(msgspec.json.encode(self)).decode() + "\n"

    def proves(self, stored: StoredProof, text: str) -> bool:
        """A proof that another program wrote has no binding, and is taken at its word."""
        binding = self.bindings.get(stored.key)
        return binding is None or binding.text == text

    def shown(self, stored: StoredProof) -> Proof:
        binding = self.bindings.get(stored.key) or Binding("", stored.session_id)
        return Proof(**asdict(stored) | {"session_id": binding.session_id}, command=binding.command)

    def bind(self, proof: Proof, text: str, now: float) -> dict[str, Any]:
        """Tie a new proof to `text`, and give it in the form that the shared files hold."""
        fields = asdict(proof) | {"session_id": native_id(proof.session_id)}
        del fields["command"]
        stored = StoredProof(**fields)
        while stored.key in self.bindings:  # One call may prove two things in one millisecond.
            now += 0.001
            stored.verified_at = iso_time(now)
        self.bindings[stored.key] = Binding(text, proof.session_id, proof.command)
        return cast(dict[str, Any], msgspec.to_builtins(stored))


class NotebookFile(OwnFile):
    """`lifeloop.json`. Its bindings are the goals'. Clearing leaves it, so ids are not reused."""

    session_ids: dict[str, str] = {}
    last_requirement: int = 0

    @classmethod
    def read(cls, store: Store) -> Self:
        return store.read_json(NOTEBOOK_FILE, cls)


def read_proof(value: object) -> StoredProof | None:
    with suppress(msgspec.ValidationError):
        return msgspec.convert(value, StoredProof)
    return None


def read_status(text: object) -> Status | None:
    status = re.sub(r"[ -]", "_", text.strip().lower()) if isinstance(text, str) else ""
    return cast(Status, status) if status in get_args(Status) else None


def unseen(proofs: Iterable[Proof], held: Iterable[Proof]) -> list[Proof]:
    by_call = {(proof.session_id, proof.tool_use_id): proof for proof in proofs}
    for proof in held:
        by_call.pop((proof.session_id, proof.tool_use_id), None)
    return list(by_call.values())
