"""All that a reviewer needs to judge one todo."""

from lifeloop.work.rules import applying
from lifeloop.work.rules.answers import answers_for
from lifeloop.work.rules.facts import Facts
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.views.listings import describe_run, describe_todo
from lifeloop.work.views.summaries import projection_fields
from lifeloop_protocol.work import views as wire
from lifeloop_protocol.work.journal import Run

REVIEW_RUNS = 20


def review(goal: GoalTx, request: wire.GetReview, facts: Facts) -> wire.Review:
    todo = goal.todo(request.todo_id)
    checkout = facts.worked_in(goal, todo)
    checks = applying.check_all(goal, todo, facts, checkout)
    runs = goal.records(Run, about=todo.todo_id, limit=REVIEW_RUNS + 1, newest_first=True)
    return wire.Review(
        **projection_fields(goal),
        todo=describe_todo(goal, todo),
        unmet_commands=applying.unmet_commands(todo, checks, facts, checkout).every,
        unmet_sign_offs=applying.unmet_sign_offs(todo, facts, checkout),
        evidence=checks,
        runs=[describe_run(goal, run) for run in runs[:REVIEW_RUNS]],
        truncated=len(runs) > REVIEW_RUNS,
        answers=answers_for(goal, todo),
    )
