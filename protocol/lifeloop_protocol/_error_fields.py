"""What each error's envelope holds besides `error`, for the OpenRPC document.

It is apart from `errors`, which every hook and command imports, so that start-up never pays for it.
A field is required only if every raise gives it.
"""

from typing import Annotated, Literal, NotRequired, TypedDict

from lifeloop_protocol import errors
from lifeloop_protocol.method import doc

_Reason = Annotated[str, doc("What went wrong this time, in words for a person. Never parse it.")]
_Field = Annotated[str, doc("The param at fault, such as todo_id or evidence[0].match.")]
_Limit = Annotated[str, doc("The name of the limit, which ends in what it counts.")]
_Max = Annotated[int, doc("The most that the limit allows.")]
_Choices = Annotated[list[str], doc("The ids of open goals, any of which can be goal_id.")]


class Nothing(TypedDict):
    pass


class Explained(TypedDict):
    reason: _Reason


class MaybeExplained(TypedDict):
    reason: NotRequired[_Reason]


class AboutField(Explained):
    field: _Field


class MaybeAboutField(Explained):
    field: NotRequired[_Field]


class StorageFailure(MaybeExplained):
    schema_version: NotRequired[
        Annotated[int, doc("The database's version, if a later release has migrated it.")]
    ]


class NotFound(MaybeExplained):
    field: NotRequired[Annotated[str, doc("The param that names what is missing.")]]
    choices: NotRequired[_Choices]


class BlobTooLarge(TypedDict):
    max_bytes: Annotated[int, doc("The largest blob that this sidecar stores.")]


class LimitExceeded(Explained):
    limit: _Limit
    max: Annotated[float, doc("The most that the limit allows.")]


class PreconditionFailed(MaybeAboutField):
    turn_id: NotRequired[Annotated[str, doc("The turn that left an effect in doubt, if one did.")]]


class AlreadyExists(MaybeAboutField):
    path: NotRequired[Annotated[str, doc("The file that keeps a snapshot from being restored.")]]
    conflict_count: NotRequired[
        Annotated[int, doc("How many things in the archive differ from what is stored.")]
    ]


class Mistake(TypedDict):
    """One thing that is wrong in a plan file."""

    line: Annotated[int, doc("Where it is in the file, counting from 1.")]
    message: Annotated[str, doc("What is wrong there, in words for a person.")]


class UnusableFile(Explained):
    path: Annotated[str, doc("The file that cannot be read or changed.")]
    line: Annotated[int | None, doc("Where the fault is, from 1; null if it is on no one line.")]
    mistakes: NotRequired[
        Annotated[list[Mistake], doc("For a plan file, its first mistakes, in the file's order.")]
    ]


class Locked(Explained):
    pid: Annotated[int | None, doc("The process that holds the lock; null if that is unknown.")]


class EvidenceRejected(Explained):
    verdict: Annotated[
        Literal[
            "missing",
            "unknown_log",
            "error_result",
            "no_tests",
            "masked_status",
            "wrong_command",
            "stale",
        ],
        doc("Why the call proves nothing, as a stable name."),
    ]
    tool_use_id: Annotated[str | None, doc("The cited call; null if a match found none.")]
    ran: Annotated[str | None, doc("The call's shell command; null if there is none.")]
    wanted: Annotated[str | None, doc("The command that needs a proof; null if none is known.")]
    run_instead: Annotated[
        str | None, doc("A command line whose success would count; null if none is known.")
    ]
    files: NotRequired[
        Annotated[list[str], doc("If the verdict is stale, a few files that have changed since.")]
    ]


class OutsideFence(Explained):
    path: Annotated[str, doc("The path that leads out of the folder it must stay in.")]


class GoalAmbiguous(Explained):
    choices: _Choices
    truncated: NotRequired[Annotated[bool, doc("True if more goals are open than choices lists.")]]


class RevisionConflict(Explained):
    expected: Annotated[int, doc("The expected_revision that the request gave.")]
    current: Annotated[int, doc("The goal's revision now.")]


class NothingReady(MaybeExplained):
    counts: Annotated[
        dict[str, int], doc("How many todos and gates are in each state that has any.")
    ]


class NotReady(Explained):
    waits_on: NotRequired[
        Annotated[list[str], doc("The ids of the first unfinished todos that it depends on.")]
    ]


class Gated(Explained):
    gate_ids: Annotated[list[str], doc("The first of the gates that are not yet approved.")]


class LeaseConflict(Explained):
    todo_id: Annotated[str, doc("The todo in the way: this one, or one with overlapping scopes.")]
    agent_id: Annotated[str, doc("The agent that holds that todo, or is assigned to it.")]


class LeaseLost(Explained):
    todo_id: Annotated[str, doc("The todo that the agent does not hold under this lease.")]


class CriteriaUnmet(Explained):
    commands: Annotated[list[str], doc("The required commands that still lack a proof.")]
    sign_offs: Annotated[list[str], doc("The statements that an operator must still sign off.")]
    ran: Annotated[list[str], doc("Commands that were cited, and did not meet the criteria.")]
    verdict: NotRequired[
        Annotated[str, doc("If no call was cited: why the latest fails, as in evidence_rejected.")]
    ]
    run_instead: NotRequired[Annotated[str | None, doc("With `verdict`: the line to run.")]]


class DependencyCycle(Explained):
    todo_id: Annotated[str, doc("The todo that would come to wait on itself.")]


class LaneBusy(Explained):
    turn_id: Annotated[str, doc("The turn that the agent is already running.")]


class WrongAuthority(Explained):
    authority: Annotated[
        Literal["markdown", "sqlite", "postgresql"], doc("The store that holds the goal's truth.")
    ]


class RetiredEventSource(Explained):
    path: Annotated[str, doc("The old log of todo events, which is never read.")]


class ChainDepthExceeded(Explained):
    max: Annotated[int, doc("The most turns that the chain may have.")]


class MaterializedSizeExceeded(TypedDict):
    max: Annotated[int, doc("The most bytes that the conversation may have.")]


class MaterializedItemsExceeded(TypedDict):
    max: Annotated[int, doc("The most items that the conversation may have.")]


class StorageLimitExceeded(Explained):
    limit: _Limit
    max: NotRequired[_Max]


class MissingExtra(Explained):
    extra: Annotated[str, doc("The optional part of the package to install, such as postgres.")]


class Reworded(Explained):
    text: Annotated[str, doc("What the todo says now.")]


FIELDS: dict[type[errors.LifeloopError], type] = {
    errors.ParseError: Explained,
    errors.InvalidRequest: Explained,
    errors.MethodNotFound: Explained,
    errors.InvalidParams: MaybeAboutField,
    errors.NotFound: NotFound,
    errors.InvalidIdentifier: AboutField,
    errors.ClientIdMismatch: Nothing,
    errors.BlobTooLarge: BlobTooLarge,
    errors.LimitExceeded: LimitExceeded,
    errors.PreconditionFailed: PreconditionFailed,
    errors.AlreadyExists: AlreadyExists,
    errors.InvalidArchive: Explained,
    errors.UnusableFile: UnusableFile,
    errors.Locked: Locked,
    errors.EvidenceRejected: EvidenceRejected,
    errors.OutsideFence: OutsideFence,
    errors.GoalAmbiguous: GoalAmbiguous,
    errors.GoalClosed: Explained,
    errors.RevisionConflict: RevisionConflict,
    errors.OperationMismatch: Explained,
    errors.NothingReady: NothingReady,
    errors.NotReady: NotReady,
    errors.Gated: Gated,
    errors.LeaseConflict: LeaseConflict,
    errors.LeaseLost: LeaseLost,
    errors.NotPermitted: MaybeAboutField,
    errors.CriteriaUnmet: CriteriaUnmet,
    errors.DependencyCycle: DependencyCycle,
    errors.LaneBusy: LaneBusy,
    errors.QuotaExhausted: Explained,
    errors.WrongAuthority: WrongAuthority,
    errors.RetiredEventSource: RetiredEventSource,
    errors.PreviousResponseNotFound: Nothing,
    errors.ChainDepthExceeded: ChainDepthExceeded,
    errors.CycleDetected: Nothing,
    errors.LineageMismatch: MaybeExplained,
    errors.MaterializedSizeExceeded: MaterializedSizeExceeded,
    errors.MaterializedItemsExceeded: MaterializedItemsExceeded,
    errors.RecordNotReady: MaybeExplained,
    errors.InvalidPolicy: AboutField,
    errors.StorageLimitExceeded: StorageLimitExceeded,
    errors.IncompleteNotEligible: Nothing,
    errors.RecordNotEligible: Nothing,
    errors.NativeReferencesUnprotected: Nothing,
    errors.StoreClosed: Nothing,
    errors.MissingExtra: MissingExtra,
    errors.NoChange: Explained,
    errors.Reworded: Reworded,
    errors.InternalError: Explained,
    errors.StorageFailure: StorageFailure,
}
