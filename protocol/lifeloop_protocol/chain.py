"""Responses linked by `previous_response_id`. Items are the Responses API's JSON, kept exactly."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Raw

from lifeloop_protocol import errors
from lifeloop_protocol.limits import MIB
from lifeloop_protocol.method import Method, Params, Result, doc

DEFAULT_MAX_ITEMS = 100_000
DEFAULT_MAX_BYTES = 64 * MIB

Label = Annotated[str, Meta(max_length=1024)]
Items = Annotated[list[Raw], Meta(max_length=1_000_000)]
ResponseId = Annotated[str, doc("What chain.reserve returned.")]


class Scope(Params, frozen=True, kw_only=True):
    """Whose records these are. All four must match exactly, and one must be given."""

    tenant_id: Annotated[Label | None, doc("Take the scope from authentication.")] = None
    principal_id: Annotated[Label | None, doc("The user or key.")] = None
    session_id: Annotated[Label | None, doc("Narrows the scope to a session.")] = None
    connection_id: Annotated[Label | None, doc("Narrows the scope to a connection.")] = None


class Policy(Params, frozen=True, kw_only=True):
    mode: Annotated[Label | None, doc("persistent, the default, or connection_local.")] = None
    ttl_s: Annotated[
        Annotated[int, Meta(le=10**10)] | None,
        doc("Seconds from the reservation; 0 is for ever. Else the chain_ttl_s setting."),
    ] = None
    allow_incomplete: Annotated[bool, doc("Store the response even if it is cut short.")] = False
    max_record_bytes: Annotated[int, doc("The most input and deltas that a recorder gathers.")] = 0


class Bounds(Params, frozen=True, kw_only=True):
    """Zero or less means the default."""

    max_chain_depth: Annotated[int, doc("By default, whatever was stored.")] = 0
    max_items: Annotated[int, doc(f"By default {DEFAULT_MAX_ITEMS}.")] = 0
    max_bytes: Annotated[int, Meta(le=1024 * MIB), doc("By default 64 MiB.")] = 0


class Lineage(Params, frozen=True, kw_only=True):
    profile_id: Annotated[Label, doc("The wire profile.")] = ""
    model: Annotated[Label, doc("The model that answered.")] = ""
    route_selector: Annotated[Label, doc("The route that chose it.")] = ""
    provider_bound: Annotated[bool, doc("The turn makes sense to this provider alone.")] = False
    provider_id: Annotated[Label, doc("The provider.")] = ""
    candidate_key: Annotated[Label, doc("The account or deployment there.")] = ""


class Dialect(Params, frozen=True, kw_only=True):
    kind: Label = ""
    dialect: Label = ""
    implementor: Label = ""


class ExtensionType(Params, frozen=True, kw_only=True):
    namespace: Label = ""
    type: Label = ""
    implementor: Label = ""


class Requirements(Params, frozen=True, kw_only=True):
    """What a backend must support to take the conversation. An empty set is left out."""

    capabilities: Annotated[tuple[Label, ...], doc("Such as tools or vision.")] = ()
    item_dialects: Annotated[tuple[Dialect, ...], doc("Dialects of items.")] = ()
    reasoning_dialects: Annotated[tuple[Dialect, ...], doc("Dialects of reasoning.")] = ()
    compaction_dialects: Annotated[tuple[Dialect, ...], doc("Dialects of compaction.")] = ()
    extension_types: Annotated[tuple[ExtensionType, ...], doc("Vendors' own kinds.")] = ()


class NativeRequirement(Params, frozen=True, kw_only=True):
    backend_id: Label = ""
    model: Label = ""
    kind: Label = ""
    dialect: Label = ""
    implementor: Label = ""


class NativeReference(Params, frozen=True, kw_only=True):
    provider: Label = ""
    kind: Label = ""
    id: Label = ""
    opaque: bytes = b""

    def __repr__(self) -> str:
        return "[REDACTED_NATIVE_REF]"


class InScope(Params, frozen=True, kw_only=True):
    scope: Annotated[Scope, doc("Whose records these are.")]


class _OneResponse(InScope, frozen=True, kw_only=True):
    response_id: ResponseId


class Reserve(InScope, frozen=True, kw_only=True):
    """Get a new response id, before the model runs."""

    policy: Annotated[Policy, doc("How the response is to be kept.")] = Policy()


class TurnFields(_OneResponse, frozen=True, kw_only=True):
    previous_response_id: Annotated[str | None, doc("The turn before, if any.")] = None
    lineage: Annotated[Lineage | None, doc("What produced it.")] = None
    requirements: Annotated[Requirements | None, doc("Beyond what its items imply.")] = None
    native_requirements: Annotated[
        tuple[NativeRequirement, ...], doc("What holds for one backend and model alone.")
    ] = ()
    native_references: Annotated[
        tuple[NativeReference, ...], doc("The provider's own handles; connection_local only.")
    ] = ()
    expires_at_epoch_s: Annotated[
        Annotated[float, Meta(ge=0, le=10**11)] | None, doc("Can only shorten the policy's ttl_s.")
    ] = None


class CommitResponse(TurnFields, frozen=True, kw_only=True):
    """Store a finished turn under its reserved id. Repeating it changes nothing."""

    input_items: Annotated[Items, doc("This turn's own input, without the history.")] = []
    output_items: Annotated[Items, doc("What the model produced.")] = []
    status: Annotated[
        Literal["completed", "incomplete", "failed", "cancelled", "in_progress", "queued"],
        doc("The response's status."),
    ] = "completed"
    incomplete_reason: Annotated[Label | None, doc("If it is steered, it is always kept.")] = None
    policy: Annotated[
        Policy | None, doc("A connection_local turn may bring its own id and policy, unreserved.")
    ] = None


class GetResponse(_OneResponse, frozen=True, kw_only=True):
    """Read one stored turn."""


class DeleteResponse(_OneResponse, frozen=True, kw_only=True):
    """Erase a turn or a reservation. Chains through it are then not found."""


class Materialize(_OneResponse, frozen=True, kw_only=True):
    """Give the whole conversation that ends in a response, oldest first, then the new input."""

    new_input: Annotated[Items, doc("Items to put at the end.")] = []
    bounds: Annotated[Bounds, doc("The most to give.")] = Bounds()
    split: Annotated[bool, doc("Also give the stored input and output items apart.")] = False


class Resolve(InScope, frozen=True, kw_only=True):
    """Turn a Responses API request with previous_response_id into a self-contained one."""

    request: Annotated[dict[str, Raw], doc("The request's body.")]
    bounds: Annotated[Bounds, doc("The most to give.")] = Bounds()


class RecordEvents(TurnFields, frozen=True, kw_only=True):
    """Feed in a response's stream events; the terminal one stores the turn.

    The first call describes the turn, and needs input_items. A problem with storing is reported in
    storage_error, and is never this call's own error.
    """

    events: Annotated[Items, doc("Responses API stream events, as they came.")] = []
    input_items: Annotated[Items | None, doc("This turn's own input, without the history.")] = None
    finalize: Annotated[bool, doc("The stream was cut: store what came, as incomplete.")] = False


class ReleaseResponse(_OneResponse, frozen=True, kw_only=True):
    """Stop recording, and give the reservation up. A turn that is already stored stays."""


class CloseConnection(InScope, frozen=True, kw_only=True):
    """Forget a scope's connection_local turns. If it has a connection_id, it then stays closed."""


class Reserved(Result, frozen=True, kw_only=True):
    response_id: str


class Stored(Result, frozen=True, kw_only=True):
    response_id: str
    chain_depth: int


class Forgotten(Result, frozen=True, kw_only=True):
    status: Literal["ok"] = "ok"


class ResponseRecord(Stored, frozen=True, kw_only=True):
    previous_response_id: str | None
    status: Literal["completed", "incomplete"]
    input_items: list[Raw]
    output_items: list[Raw]
    policy: Policy
    expires_at_epoch_s: float | None
    size_bytes: int
    lineage: Lineage
    requirements: Requirements
    native_requirements: tuple[NativeRequirement, ...]
    native_references: tuple[NativeReference, ...]


class Trajectory(Result, frozen=True, kw_only=True):
    chain_depth: Annotated[int, doc("How many stored turns it holds.")]
    total_bytes: int
    lineage: Annotated[Lineage, doc("The newest that is provider-bound, else the newest.")]
    requirements: Requirements
    native_requirements: Annotated[list[NativeRequirement], doc("Newest first.")]


class Materialized(Trajectory, frozen=True, kw_only=True, omit_defaults=True):
    items: list[Raw]
    input_items: list[Raw] | None = None
    output_items: list[Raw] | None = None


class Resolved(Trajectory, frozen=True, kw_only=True):
    request: Annotated[dict[str, Raw], doc("Ready for a stateless backend.")]
    previous_response_id: Annotated[str | None, doc("Pass this on to the commit or the recorder.")]
    input_items: Annotated[list[Raw], doc("This turn's own input; pass it on too.")]


class Recording(Result, frozen=True, kw_only=True):
    state: Literal["recording", "stored", "released"]
    storage_error: Annotated[dict[str, Any] | None, doc("Why it is not stored: an envelope.")] = (
        None
    )


_SCOPE = "--principal-id ann"
_ONE = f"{_SCOPE} --response-id resp_..."
_LOOKUP = (errors.PreviousResponseNotFound, errors.StoreClosed, errors.MissingExtra)
_WALK = (
    *_LOOKUP,
    errors.NotFound,
    errors.ChainDepthExceeded,
    errors.MaterializedItemsExceeded,
    errors.MaterializedSizeExceeded,
    errors.CycleDetected,
    errors.LineageMismatch,
)
_ROOM = (*_LOOKUP, errors.InvalidPolicy, errors.StorageLimitExceeded)
_STORING = (
    *_ROOM,
    errors.RecordNotReady,
    errors.AlreadyExists,
    errors.NativeReferencesUnprotected,
    errors.IncompleteNotEligible,
    errors.RecordNotEligible,
    errors.LineageMismatch,
    errors.ChainDepthExceeded,
)
_HELLO = """'{"role": "user", "content": "Hello"}'"""

RESERVE = Method("chain.reserve", Reserve, Reserved, "write", _ROOM, f"{_SCOPE} --ttl-s 3600")
COMMIT = Method(
    "chain.commit", CommitResponse, Stored, "write", _STORING, f"{_ONE} --input-items {_HELLO}"
)
GET = Method("chain.get", GetResponse, ResponseRecord, "read", _LOOKUP, _ONE)
DELETE = Method(
    "chain.delete",
    DeleteResponse,
    Forgotten,
    "destroy",
    (errors.StoreClosed, errors.MissingExtra),
    _ONE,
)
MATERIALIZE = Method(
    "chain.materialize",
    Materialize,
    Materialized,
    "read",
    _WALK,
    _ONE,
)
RESOLVE = Method(
    "chain.resolve",
    Resolve,
    Resolved,
    "read",
    _WALK,
    f'{_SCOPE} --request "$(cat body.json)"',
)
RECORD = Method(
    "chain.record",
    RecordEvents,
    Recording,
    "write",
    (errors.MissingExtra,),
    f"{_ONE} --input-items {_HELLO} --events JSON",
)
RELEASE = Method("chain.release", ReleaseResponse, Recording, "write", (errors.MissingExtra,), _ONE)
CLOSE = Method(
    "chain.close",
    CloseConnection,
    Forgotten,
    "destroy",
    (errors.MissingExtra,),
    "--connection-id socket-1",
)
