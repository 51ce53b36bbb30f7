"""Work that is finished but for a sign-off: its agent offers it, and it waits for a person.

Completing such a todo is refused, and a refusal makes no revision. So the offer is noted beside the
revisions, as the end of a lease is, and its evidence is recorded only if a sign-off accepts it.
"""

from collections.abc import Collection

from msgspec.structs import replace

from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.schema import StoredTodo
from lifeloop_protocol.errors import CriteriaUnmet
from lifeloop_protocol.work.acceptance import Evidence


class Offered(Exception):
    """Rolls back a completion that lacks only sign-offs. The handler notes it, then refuses."""

    def __init__(
        self,
        goal: GoalTx,
        todo: StoredTodo,
        agent_id: str,
        evidence_ids: Collection[str],
        refusal: CriteriaUnmet,
    ) -> None:
        self.goal_id = goal.id
        self.refusal = refusal
        self._todo = todo
        offer(todo, agent_id)
        # The revision that this evidence was stamped with will never exist.
        todo.offered_evidence = tuple(
            replace(
                goal.get(Evidence, evidence_id),
                evidence_id=f"offered_{place}",
                revision=goal.revision - 1,
            )
            for place, evidence_id in enumerate(evidence_ids, 1)
        )

    def note(self, goal: GoalTx) -> None:
        """Save the offer, unless the todo has changed since the refusal."""
        present = goal.todo(self._todo.todo_id)
        if present.revision == self._todo.revision and present.lease == self._todo.lease:
            goal.save_todo(self._todo, changed=False)


def offer(todo: StoredTodo, agent_id: str) -> None:
    """Keep other agents from the todo while a person decides. The caller saves it."""
    todo.awaits_sign_off = True
    todo.offered_by = agent_id


def record_offered_evidence(goal: GoalTx, todo: StoredTodo) -> list[str]:
    """Turn the evidence of an offer into the todo's own. Gives its new ids."""
    evidence_ids = []
    for place, evidence in enumerate(todo.offered_evidence, 1):
        evidence_id = f"evidence_{goal.revision}_{place}"
        goal.put(replace(evidence, evidence_id=evidence_id), evidence_id, about=todo.todo_id)
        evidence_ids.append(evidence_id)
    todo.offered_evidence = ()
    return evidence_ids
