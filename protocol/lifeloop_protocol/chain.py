"""Responses linked by `previous_response_id`. Items are the Responses API's JSON, kept exactly."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Raw

from lifeloop_protocol import errors
from lifeloop_protocol.limits import MIB
from lifeloop_protocol.method import Cursor, Limit, Method, NextCursor, Ok, Params, Result, doc

__all__ = [
    "CLOSE",
    "COMMIT",
    "DELETE",
    "GET",
    "LIST",
    "MATERIALIZE",
    "PURGE",
    "RECORD",
    "RELEASE",
    "RESERVE",
    "RESOLVE",
    "Bounds",
    "CloseConnection",
    "CommitResponse",
    "DeleteResponse",
    "Dialect",
    "ExtensionType",
    "Forgotten",
    "GetResponse",
    "Inventory",
    "Lineage",
    "ListStored",
    "ListedScope",
    "ListedTurn",
    "Materialize",
    "Materialized",
    "NativeReference",
    "NativeRequirement",
    "Policy",
    "PurgeTurns",
    "PurgedTurns",
    "RecordEvents",
    "Recording",
    "ReleaseResponse",
    "Requirements",
    "Reserve",
    "Reserved",
    "Resolve",
    "Resolved",
    "ResponseRecord",
    "Scope",
    "Stored",
]

DEFAULT_MAX_ITEMS = 100_000
DEFAULT_MAX_BYTES = 64 * MIB

Label = Annotated[str, Meta(max_length=1024)]
Items = Annotated[list[Raw], Meta(max_length=1_000_000)]
ResponseId = Annotated[str, doc("What chain.reserve returned.")]
DialectKind = Annotated[Label, doc("What sort of item it concerns, such as reasoning.")]
DialectName = Annotated[Label, doc("Your name for the form that the item is in.")]
Implementor = Annotated[Label, doc("Your name for whoever defines or produces that form.")]


class Scope(Params, frozen=True, kw_only=True):
    """Whose records these are. All four must match exactly, and one must be given."""

    tenant_id: Annotated[
        Label | None, doc("The customer or organization, which should come from authentication.")
    ] = None
    principal_id: Annotated[Label | None, doc("The user or API key that made the request.")] = None
    session_id: Annotated[Label | None, doc("Narrows the scope to a session.")] = None
    connection_id: Annotated[Label | None, doc("Narrows the scope to a connection.")] = None


class Policy(Params, frozen=True, kw_only=True):
    """Where a response is kept, and for how long."""

    mode: Annotated[Label | None, doc("persistent, the default, or connection_local.")] = None
    ttl_s: Annotated[
        Annotated[int, Meta(le=10**10)] | None,
        doc("Seconds from the reservation; 0 is for ever. Else the chain_ttl_s setting."),
    ] = None
    allow_incomplete: Annotated[bool, doc("Store the response even if it is cut short.")] = False
    max_record_bytes: Annotated[int, doc("The most input and deltas that a recorder gathers.")] = 0


class Bounds(Params, frozen=True, kw_only=True):
    """The most that a conversation may hold. Zero or less means the default."""

    max_chain_depth: Annotated[
        int, doc("The most turns; by default, however many were stored.")
    ] = 0
    max_items: Annotated[int, doc(f"The most items; by default {DEFAULT_MAX_ITEMS}.")] = 0
    max_bytes: Annotated[
        int, Meta(le=1024 * MIB), doc("The most that its turns may add up to; by default 64 MiB.")
    ] = 0


class Lineage(Params, frozen=True, kw_only=True):
    """Which model and provider produced a turn. A label that was not given is empty."""

    profile_id: Annotated[
        Label, doc("Your name for the wire protocol that the turn was made in.")
    ] = ""
    model: Annotated[Label, doc("The model that answered.")] = ""
    route_selector: Annotated[
        Label, doc("The name that the client asked for, which chose the model.")
    ] = ""
    provider_bound: Annotated[bool, doc("The turn makes sense to this provider alone.")] = False
    provider_id: Annotated[Label, doc("Your name for the backend that answered.")] = ""
    candidate_key: Annotated[Label, doc("The account or deployment there.")] = ""


class Dialect(Params, frozen=True, kw_only=True):
    """A provider's own form of an item, which another backend may not understand."""

    kind: DialectKind = ""
    dialect: DialectName = ""
    implementor: Implementor = ""


class ExtensionType(Params, frozen=True, kw_only=True):
    """A vendor's own kind of item, written `namespace:type`."""

    namespace: Annotated[Label, doc("The vendor's prefix, before the colon.")] = ""
    type: Annotated[Label, doc("The kind of item, after the colon.")] = ""
    implementor: Implementor = ""


class Requirements(Params, frozen=True, kw_only=True):
    """What a backend must support to take the conversation. An empty set is left out."""

    capabilities: Annotated[
        tuple[Label, ...], doc("Features that it uses, such as tools or vision.")
    ] = ()
    item_dialects: Annotated[
        tuple[Dialect, ...], doc("Providers' own forms in which its ordinary items are written.")
    ] = ()
    reasoning_dialects: Annotated[
        tuple[Dialect, ...], doc("Providers' own forms in which its reasoning is written.")
    ] = ()
    compaction_dialects: Annotated[
        tuple[Dialect, ...], doc("Providers' own forms in which its compacted history is written.")
    ] = ()
    extension_types: Annotated[
        tuple[ExtensionType, ...], doc("Vendors' own kinds of item that it holds.")
    ] = ()


class NativeRequirement(Params, frozen=True, kw_only=True):
    """Something in a turn that only one backend and model can take back."""

    backend_id: Annotated[Label, doc("Your name for the one backend that can take it.")] = ""
    model: Annotated[Label, doc("The one model that can take it.")] = ""
    kind: DialectKind = ""
    dialect: DialectName = ""
    implementor: Implementor = ""


class NativeReference(Params, frozen=True, kw_only=True):
    """A provider's private handle on a turn. It is never written to disk."""

    provider: Annotated[Label, doc("Your name for the backend that issued it.")] = ""
    kind: Annotated[Label, doc("What it is a handle on, in the provider's terms.")] = ""
    id: Annotated[Label, doc("The provider's own identifier, never to be shown to a client.")] = ""
    opaque: Annotated[bytes, doc("Any further bytes that the provider needs back, in base64.")] = (
        b""
    )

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
        doc("How it ended. Only completed is stored, and incomplete if the policy allows."),
    ] = "completed"
    incomplete_reason: Annotated[
        Label | None, doc("Why it was cut short. If that is `steered`, it is always kept.")
    ] = None
    policy: Annotated[
        Policy | None, doc("A connection_local turn may bring its own id and policy, unreserved.")
    ] = None
    response_fields: Annotated[
        dict[str, Raw] | None,
        doc("The rest of the response, such as its usage and tools, which only chain.get returns."),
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

    request: Annotated[
        dict[str, Raw], doc("The body of the Responses API request, as the client sent it.")
    ]
    bounds: Annotated[Bounds, doc("The most to give.")] = Bounds()
    will_store: Annotated[
        bool | None,
        doc("False lifts the depth limit, as for compacting. By default, the request's `store`."),
    ] = None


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


class _AcrossScopes(Params, frozen=True, kw_only=True):
    scope: Annotated[Scope | None, doc("Only this scope.")] = None
    scope_key: Annotated[
        Annotated[str, Meta(pattern="^[0-9a-f]{16}$")] | None,
        doc("Only the scope that chain.list gives this key for."),
    ] = None


class ListStored(_AcrossScopes, frozen=True, kw_only=True):
    """See what the store holds: its scopes, largest first, or one scope's turns, newest first.

    It sees every scope, so it is for the store's owner. Never let a client call it.
    """

    limit: Limit = 20
    cursor: Cursor = None


class PurgeTurns(_AcrossScopes, frozen=True, kw_only=True):
    """Erase turns, and give their space back to the disk. With no choice, only the expired.

    A turn must fit every choice that is given, and stays if a turn that stays follows from it. It
    reaches every scope, so it is for the store's owner. Never let a client call it.
    """

    older_than_s: Annotated[
        Annotated[int, Meta(ge=0, le=10**10)] | None,
        doc("Only turns that were stored at least this many seconds ago."),
    ] = None
    response_id: Annotated[
        Annotated[str, Meta(pattern="^resp_[A-Za-z0-9_-]+$")] | None,
        doc("Only this turn, and those that follow from it."),
    ] = None
    all: Annotated[bool, doc("Every turn, if nothing else is chosen.")] = False
    dry_run: Annotated[bool, doc("Count them, and erase nothing.")] = False


class Reserved(Result, frozen=True, kw_only=True):
    """An id that is set aside for a response."""

    response_id: Annotated[str, doc("The id to give the client, and to commit the turn under.")]


class Stored(Result, frozen=True, kw_only=True):
    """A turn that is now stored."""

    response_id: Annotated[str, doc("The id that a later turn gives as previous_response_id.")]
    chain_depth: Annotated[int, doc("Its place in its chain; the first turn is 1.")]


class Forgotten(Result, frozen=True, kw_only=True):
    """Says that what was named is gone, whether or not it was there."""

    status: Ok = "ok"


class ResponseRecord(Stored, frozen=True, kw_only=True):
    """One stored turn, without those before it."""

    previous_response_id: Annotated[
        str | None, doc("The turn before; null for the first of a chain.")
    ]
    status: Annotated[
        Literal["completed", "incomplete"], doc("Whether the model finished, or was cut short.")
    ]
    input_items: Annotated[list[Raw], doc("This turn's own input, without the history.")]
    output_items: Annotated[list[Raw], doc("What the model produced.")]
    policy: Annotated[Policy, doc("Where it is kept, and for how long.")]
    expires_at_epoch_s: Annotated[
        float | None, doc("When it stops resolving, in Unix seconds; null for never.")
    ]
    size_bytes: Annotated[int, doc("Its size, with any input that other turns share.")]
    lineage: Annotated[Lineage, doc("What produced it.")]
    requirements: Annotated[Requirements, doc("What a backend must support to take it.")]
    native_requirements: Annotated[
        tuple[NativeRequirement, ...], doc("What in it holds for one backend and model alone.")
    ]
    native_references: Annotated[
        tuple[NativeReference, ...],
        doc("The provider's own handles; empty unless it is connection_local."),
    ]
    response_fields: Annotated[
        dict[str, Raw] | None, doc("The rest of the response, if it was stored with the turn.")
    ] = None


class Trajectory(Result, frozen=True, kw_only=True):
    """What is known of a whole conversation."""

    chain_depth: Annotated[int, doc("How many stored turns it holds.")]
    total_bytes: Annotated[
        int, doc("The size of its stored turns and the new input, which max_bytes bounds.")
    ]
    lineage: Annotated[
        Lineage, doc("That of the newest turn that is provider-bound, else of the newest.")
    ]
    requirements: Annotated[Requirements, doc("What a backend must support to take all of it.")]
    native_requirements: Annotated[
        list[NativeRequirement], doc("What holds for one backend and model alone, newest first.")
    ]


class Materialized(Trajectory, frozen=True, kw_only=True, omit_defaults=True):
    """A whole conversation, ready to send to a model."""

    items: Annotated[
        list[Raw], doc("Each turn's input and output, oldest first, and then the new input.")
    ]
    input_items: Annotated[
        list[Raw] | None, doc("The stored turns' input alone; absent without split.")
    ] = None
    output_items: Annotated[
        list[Raw] | None, doc("The stored turns' output alone; absent without split.")
    ] = None


class Resolved(Trajectory, frozen=True, kw_only=True):
    """A request that needs no previous_response_id, and what to store its turn with."""

    request: Annotated[
        dict[str, Raw],
        doc("The body with the history in its input, ready for a stateless backend."),
    ]
    previous_response_id: Annotated[str | None, doc("Pass this on to the commit or the recorder.")]
    input_items: Annotated[list[Raw], doc("This turn's own input; pass it on too.")]


class Recording(Result, frozen=True, kw_only=True):
    """Where the recording of a stream stands."""

    state: Annotated[
        Literal["recording", "stored", "released"],
        doc("recording wants more events, stored is final, and released will never be stored."),
    ]
    storage_error: Annotated[
        dict[str, Any] | None,
        doc("The envelope of the error that kept it from being stored, if one did."),
    ] = None


class ListedScope(Result, frozen=True, kw_only=True):
    """What one scope holds. Its fields are not stored, so know it by its time and its words."""

    scope_key: Annotated[str, doc("What chain.list and chain.purge know the scope by.")]
    turns: Annotated[int, doc("How many turns it has, with the expired that are still stored.")]
    size_bytes: Annotated[int, doc("What it counts for against chain_max_bytes.")]
    latest_epoch_s: Annotated[float | None, doc("When its latest turn was stored, if known.")]
    preview: Annotated[str, doc("The preview of that turn.")]


class ListedTurn(Stored, frozen=True, kw_only=True):
    """A stored turn, in brief."""

    size_bytes: Annotated[int, doc("Its size, with any input that other turns share.")]
    stored_epoch_s: Annotated[float | None, doc("When it was stored, in Unix seconds, if known.")]
    is_expired: Annotated[bool, doc("Its id no longer resolves.")]
    preview: Annotated[str, doc("How the user's last words in it begin, or else any words.")]


class Inventory(Result, frozen=True, kw_only=True):
    """How full the store is, and with what. Connection-local turns are not counted."""

    records: Annotated[int, doc("The turns and reservations in all scopes.")]
    max_records: Annotated[int, doc("The chain_max_records setting.")]
    size_bytes: Annotated[int, doc("What they count for against the limit.")]
    max_bytes: Annotated[int, doc("The chain_max_bytes setting.")]
    scopes: Annotated[list[ListedScope], doc("The largest first, or the chosen one alone.")]
    turns: Annotated[list[ListedTurn], doc("The chosen scope's, newest first; else empty.")]
    next_cursor: NextCursor


class PurgedTurns(Result, frozen=True, kw_only=True):
    """What a purge erased, or in a dry run would erase."""

    purged: Annotated[int, doc("How many turns and expired reservations.")]
    kept: Annotated[int, doc("How many more stay, since a turn that stays follows from them.")]
    freed_bytes: Annotated[
        int | None, doc("What they counted for against chain_max_bytes; null in a dry run.")
    ]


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
LIST = Method("chain.list", ListStored, Inventory, "read", (errors.MissingExtra,), "--limit 5")
PURGE = Method(
    "chain.purge",
    PurgeTurns,
    PurgedTurns,
    "destroy",
    (errors.MissingExtra,),
    "--older-than-s 604800",
)
