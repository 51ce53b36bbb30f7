"""A goal's whole graph in one query, for work that would otherwise ask about every todo."""

from collections import defaultdict

from lifeloop.work.store.goal_tx import GoalTx


def blocker_ids_by_todo(goal: GoalTx) -> defaultdict[str, set[str]]:
    """What each todo depends on, finished or not."""
    graph = defaultdict(set)
    query = "SELECT todo_id, blocker_id FROM work_edges WHERE goal_id = ?"
    for todo_id, blocker_id in goal.tx.run(query, goal.id).fetchall():
        graph[todo_id].add(blocker_id)
    return graph
