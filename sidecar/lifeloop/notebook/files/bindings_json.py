"""`lifeloop.json` and `plan-NNNN.lifeloop.json`: our own files, which say what each proof proved.

The other files are shared with the TypeScript package, and hold only what it keeps. A binding, in
a file of our own, ties one of their proofs to the exact words of its step or goal.

An unknown key at the top of a file is kept. Deeper down one is refused, since it may be a damaged
`command`, without which any call would prove the step.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Self, cast, get_args

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from lifeloop.core.clock import iso_time
from lifeloop.formats.session_ids import native_id
from lifeloop.notebook.files.folder import NotebookFolder
from lifeloop_protocol.evidence import Proof
from lifeloop_protocol.notebook.common import Status

_OWN_FORMAT = "lifeloop.notebook.v1"
NOTEBOOK_FILE = "lifeloop.json"
_STATUSES = get_args(Status)


class StoredProof(Struct, rename="camel", omit_defaults=True):
    """A proof as the shared files hold it."""

    tool_use_id: str
    session_id: str
    tool_name: str
    input_hash: str
    result_digest: str
    verified_at: str
    # Set on those that we wrote, which count only with their binding.
    lifeloop: str | None = None

    @property
    def key(self) -> str:
        """What the proof's binding is filed under."""
        return f"{self.session_id} {self.tool_use_id} {self.verified_at}"


class Binding(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """What the shared files omit of a proof: the words proved, the real session, the command."""

    text: str
    session_id: str
    command: str | None = None
    satisfies: tuple[str, ...] | None = None


class _OwnFile(Struct):
    """What the notebook's own file and each plan's have in common."""

    format: str = _OWN_FORMAT
    bindings: dict[str, Binding] = {}

    def __post_init__(self) -> None:
        if self.format != _OWN_FORMAT:
            raise ValueError(f"Unknown format {self.format!r}; this Lifeloop reads {_OWN_FORMAT}")

    def texts(self, notebook: NotebookFolder, name: str) -> dict[str, str]:
        """The file to save, by name, with the keys of the present one that we do not know."""
        fields = notebook.read_json(name, dict[str, msgspec.Raw]) | asdict(self)
        return {name: msgspec.json.format(msgspec.json.encode(fields)).decode() + "\n"}

    def proves(self, stored: StoredProof, text: str) -> bool:
        """Whether `stored` is a proof of these words.

        One that another program wrote has no binding, and is taken at its word.
        """
        binding = self.bindings.get(stored.key)
        return binding.text == text if binding else not stored.lifeloop

    def as_proof(self, stored: StoredProof) -> Proof:
        """A stored proof as a reply gives it, completed from its binding."""
        binding = self.bindings.get(stored.key) or Binding("", stored.session_id)
        fields = asdict(stored) | {"session_id": binding.session_id}
        del fields["lifeloop"]
        return Proof(**fields, command=binding.command, satisfies=binding.satisfies)

    def bind(self, proof: Proof, text: str, now: float) -> dict[str, Any]:
        """Tie a new proof to `text`, and give it in the form that the shared files hold."""
        fields = asdict(proof) | {"session_id": native_id(proof.session_id)}
        del fields["command"], fields["satisfies"], fields["totals"]
        stored = StoredProof(**fields, lifeloop="bound")
        while stored.key in self.bindings:  # One call may prove two things in one millisecond.
            now += 0.001
            stored.verified_at = iso_time(now)
        self.bindings[stored.key] = Binding(text, proof.session_id, proof.command, proof.satisfies)
        return cast(dict[str, Any], msgspec.to_builtins(stored))


class Claim(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """When a step was said to be done, and by which session if that is known."""

    at_epoch_s: float
    session_id: str | None = None


class KnownStep(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """What our own file remembers of a step, by which later edits by hand are told."""

    text: str
    # The status that its line gives, whether or not a proof bears it out.
    marked: Status
    # If set, only a run of this command proves the step.
    command: str | None = None
    claim: Claim | None = None


class PlanOwnFile(_OwnFile):
    """`plan-NNNN.lifeloop.json`: one plan's bindings, and its steps as of our last write."""

    steps: list[KnownStep] = []


class NotebookOwnFile(_OwnFile):
    """`lifeloop.json`: the goals' bindings, and what the ledger cannot hold.

    Clearing a notebook leaves this file, so that no requirement's id is used twice.
    """

    # From a session's id as the ledger holds it to the id that the caller gave.
    session_ids: dict[str, str] = {}
    last_requirement: int = 0

    @classmethod
    def read(cls, notebook: NotebookFolder) -> Self:
        return notebook.read_json(NOTEBOOK_FILE, cls)


def read_proof(value: object) -> StoredProof | None:
    """The proof in a value read from YAML, or None if it is not one."""
    with suppress(msgspec.ValidationError):
        return msgspec.convert(value, StoredProof)
    return None


def read_status(text: object) -> Status | None:
    """A status as a person may type it, such as `In progress`, or None if it is not one."""
    if not isinstance(text, str):
        return None
    status = text.strip().lower().replace(" ", "_").replace("-", "_")
    return cast(Status, status) if status in _STATUSES else None


def new_proofs(cited: Iterable[Proof], held: Iterable[Proof]) -> list[Proof]:
    """The cited proofs, one for each tool call, without those that are held already."""
    by_call = {(proof.session_id, proof.tool_use_id): proof for proof in cited}
    for proof in held:
        by_call.pop((proof.session_id, proof.tool_use_id), None)
    return list(by_call.values())
