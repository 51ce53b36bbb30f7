"""The one error table.

A class's name on the wire and its code never change. The base class says whose fault it was:
a `BadRequest` is malformed, a `Refusal` was understood and changed nothing, a `StorageFailure`
is the disk's or the database's, and an `InternalError` is a bug of ours.
"""

from typing import Any, ClassVar

__all__ = [
    "ERRORS",
    "AlreadyExists",
    "BadRequest",
    "BlobTooLarge",
    "ChainDepthExceeded",
    "ClientIdMismatch",
    "CriteriaUnmet",
    "CycleDetected",
    "DependencyCycle",
    "EvidenceRejected",
    "Gated",
    "GoalAmbiguous",
    "GoalClosed",
    "IncompleteNotEligible",
    "InternalError",
    "InvalidArchive",
    "InvalidIdentifier",
    "InvalidParams",
    "InvalidPolicy",
    "InvalidRequest",
    "LaneBusy",
    "LeaseConflict",
    "LeaseLost",
    "LifeloopError",
    "LimitExceeded",
    "LineageMismatch",
    "Locked",
    "MaterializedItemsExceeded",
    "MaterializedSizeExceeded",
    "MethodNotFound",
    "MissingExtra",
    "NativeReferencesUnprotected",
    "NoChange",
    "NotFound",
    "NotPermitted",
    "NotReady",
    "NothingReady",
    "OperationMismatch",
    "OutsideFence",
    "ParseError",
    "PreconditionFailed",
    "PreviousResponseNotFound",
    "QuotaExhausted",
    "RecordNotEligible",
    "RecordNotReady",
    "Refusal",
    "RetiredEventSource",
    "RevisionConflict",
    "Reworded",
    "StorageFailure",
    "StorageLimitExceeded",
    "StoreClosed",
    "UnusableFile",
    "WrongAuthority",
]

MAX_REASON_CHARS = 2000


def printable(text: str) -> str:
    """Escape controls and lone surrogates, which terminals obey and some clients reject."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


class LifeloopError(Exception):
    """Any error with an envelope: `{"error": name, **fields}`."""

    name: ClassVar[str]
    code: ClassVar[int]
    next_step: ClassVar[str]

    def __init__(self, reason: str = "", **fields: Any) -> None:
        super().__init__(reason)
        self.reason = printable(reason[:MAX_REASON_CHARS])
        self.fields = fields

    @property
    def envelope(self) -> dict[str, Any]:
        reason = {"reason": self.reason} if self.reason else {}
        return {"error": self.name, **self.fields, **reason}

    def __str__(self) -> str:
        return f"{self.reason.rstrip('.')}. {self.next_step}" if self.reason else self.next_step


class BadRequest(LifeloopError):
    """The request is malformed. JSON-RPC fixes these codes."""


class Refusal(LifeloopError):
    """The request was understood and turned down. Nothing changed."""


class ParseError(BadRequest):
    name, code = "parse_error", -32700
    next_step = "Send one UTF-8 JSON value in each frame."


class InvalidRequest(BadRequest):
    name, code = "invalid_request", -32600
    next_step = 'Send an object with "jsonrpc": "2.0", a method, and an id if you want a reply.'


class MethodNotFound(BadRequest):
    name, code = "method_not_found", -32601
    next_step = "Call rpc.discover, or run `lifeloop --help`, to see the methods."


class InvalidParams(BadRequest):
    name, code = "invalid_params", -32602
    next_step = "Correct the field; rpc.discover and --help describe each one."


class InternalError(LifeloopError):
    name, code = "internal_error", -32603
    next_step = "This is a bug in Lifeloop. Please report it with the sidecar's stderr."


class StorageFailure(LifeloopError):
    name, code = "storage_failure", 1
    next_step = "Fix the cause, and try again. After a write, read first: it may have taken effect."


class NotFound(Refusal):
    name, code = "not_found", 2
    next_step = "It is absent or has expired. Check the name, or list what is there."


class InvalidIdentifier(Refusal):
    name, code = "invalid_identifier", 3
    next_step = "Choose another name; names are never rewritten."


class ClientIdMismatch(Refusal):
    name, code = "client_id_mismatch", 4
    next_step = "Another client wrote this entry. Use your own key, or omit require_client_id."


class BlobTooLarge(Refusal):
    name, code = "blob_too_large", 5
    next_step = "The blob is larger than max_bytes. Split it, or raise --max-blob-bytes."


class LimitExceeded(Refusal):
    name, code = "limit_exceeded", 6
    next_step = "Send less at a time; `limit` names the limit and `max` gives it."


class PreconditionFailed(Refusal):
    name, code = "precondition_failed", 7
    next_step = "Read it again, and decide afresh."


class AlreadyExists(Refusal):
    name, code = "already_exists", 8
    next_step = "Choose another name, or remove what is in the way."


class InvalidArchive(Refusal):
    name, code = "invalid_archive", 9
    next_step = "Import a whole, unedited file that `lifeloop export` wrote."


class UnusableFile(Refusal):
    name, code = "unusable_file", 10
    next_step = "Mend the file at `path`, or move it aside. It was left as it is."


class Locked(Refusal):
    name, code = "locked", 11
    next_step = "Try again. If it persists, see whether process `pid` is stuck."


class EvidenceRejected(Refusal):
    name, code = "evidence_rejected", 12
    next_step = "Run the action to success, then cite it; notebook.evidence lists the calls."


class OutsideFence(Refusal):
    name, code = "outside_fence", 13
    next_step = "Keep the file, and any symlink on the way to it, inside that folder."


class GoalAmbiguous(Refusal):
    name, code = "goal_ambiguous", 14
    next_step = "Give goal_id; `choices` lists the open goals."


class GoalClosed(Refusal):
    name, code = "goal_closed", 15
    next_step = "Choose another goal, or reopen this one."


class RevisionConflict(Refusal):
    name, code = "revision_conflict", 16
    next_step = "Read it again, and decide afresh."


class OperationMismatch(Refusal):
    name, code = "operation_mismatch", 17
    next_step = "To retry, send the very same request. For a new one, use a new operation_id."


class NothingReady(Refusal):
    name, code = "nothing_ready", 18
    next_step = "Ask again later; work.status shows what the rest are waiting for."


class NotReady(Refusal):
    name, code = "not_ready", 19
    next_step = "Wait for what it needs, or take something from work.todo.ready."


class Gated(Refusal):
    name, code = "gated", 20
    next_step = "Ask an operator to approve the gates in `gate_ids`."


class LeaseConflict(Refusal):
    name, code = "lease_conflict", 21
    next_step = "Take other work, or wait until `agent_id` is done with `todo_id`."


class LeaseLost(Refusal):
    name, code = "lease_lost", 22
    next_step = "Stop working on it. If it is still open and free, claim it again."


class NotPermitted(Refusal):
    name, code = "not_permitted", 23
    next_step = "Leave this to someone who may do it."


class CriteriaUnmet(Refusal):
    name, code = "criteria_unmet", 24
    next_step = "Cite a successful call of each of `commands`, and get each of `sign_offs`."


class DependencyCycle(Refusal):
    name, code = "dependency_cycle", 25
    next_step = "Leave out a dependency, so that nothing waits on itself."


class LaneBusy(Refusal):
    name, code = "lane_busy", 26
    next_step = "Finish or end the turn `turn_id`; work.turn.recover says where it stands."


class QuotaExhausted(Refusal):
    name, code = "quota_exhausted", 27
    next_step = "Wait for older spending to pass 24 hours, or raise the goal's quota_slots."


class WrongAuthority(Refusal):
    name, code = "wrong_authority", 28
    next_step = "Use the store that `authority` names, or move the goal with work.cutover.preview."


class RetiredEventSource(Refusal):
    name, code = "legacy_todo_event_source_retired", 29
    next_step = "Carry what you need from that file into the Markdown, then move the file aside."


class PreviousResponseNotFound(Refusal):
    """It never has a reason or a field: those would tell a foreign id from a missing one."""

    name, code = "previous_response_not_found", 30
    next_step = "The previous response was not found. Send the whole conversation instead."


class ChainDepthExceeded(Refusal):
    name, code = "chain_depth_exceeded", 31
    next_step = "Compact the conversation, and start a new chain with it."


class CycleDetected(Refusal):
    name, code = "cycle_detected", 32
    next_step = "The stored chain is damaged. Delete its last record, and start a new one."


class LineageMismatch(Refusal):
    name, code = "lineage_mismatch", 33
    next_step = "Its turns are bound to different providers. Start a new chain."


class MaterializedSizeExceeded(Refusal):
    name, code = "materialized_size_exceeded", 34
    next_step = "Raise bounds.max_bytes, or compact the conversation."


class MaterializedItemsExceeded(Refusal):
    name, code = "materialized_items_exceeded", 35
    next_step = "Raise bounds.max_items, or compact the conversation."


class RecordNotReady(Refusal):
    name, code = "record_not_ready", 36
    next_step = "Commit the response when it has ended."


class InvalidPolicy(Refusal):
    name, code = "invalid_policy", 37
    next_step = "Correct the policy, and reserve again."


class StorageLimitExceeded(Refusal):
    name, code = "storage_limit_exceeded", 38
    next_step = "Delete records, shorten their ttl_s, or raise the setting that `limit` names."


class IncompleteNotEligible(Refusal):
    name, code = "incomplete_not_eligible", 39
    next_step = "Continue from the turn before, or reserve with allow_incomplete."


class RecordNotEligible(Refusal):
    name, code = "record_not_eligible", 40
    next_step = "A failed response is never stored. Continue from the turn before."


class NativeReferencesUnprotected(Refusal):
    name, code = "native_references_unprotected", 41
    next_step = "Leave the native references out, or reserve as connection_local."


class StoreClosed(Refusal):
    name, code = "store_closed", 42
    next_step = "That connection was closed. Use a new connection_id."


class MissingExtra(Refusal):
    name, code = "missing_extra", 43
    next_step = "Install it, and try again."


class NoChange(Refusal):
    name, code = "no_change", 44
    next_step = "Do the work first. If it really needs none, say why in no_change_reason."


class Reworded(Refusal):
    name, code = "reworded", 45
    next_step = "Read `text`, do what is new in it, and complete the todo again."


def check_limit(limit: str, amount: int, most: int, what: str) -> None:
    if amount > most:
        raise LimitExceeded(f"{what} is too large: {amount}, over {most}", limit=limit, max=most)


def _named(base: type[LifeloopError]) -> list[type[LifeloopError]]:
    below = [error for child in base.__subclasses__() for error in _named(child)]
    return [base, *below] if "code" in vars(base) else below


ERRORS = {error.name: error for error in _named(LifeloopError)}
