"""The todo tools that take several calls, or word a reply for a model."""

import msgspec

from lifeloop.agents.mcp.tool import JsonObject, Workplace
from lifeloop.agents.session_ties import note_lease
from lifeloop.work.watching import turns_on
from lifeloop_protocol.errors import InvalidParams, PreconditionFailed
from lifeloop_protocol.work import acceptance, journal, todos
from lifeloop_protocol.work.views import AGENT_VIEW, REVIEW

STAGES = ("about_to", "happened", "did_not_happen")
# To a model, an effect is one thing. To the turn journal, it is a turn of this one phase.
_PHASE = "effect"
_IN_DOUBT = (
    "An outside effect is in doubt; todo_get lists it under effects. Do not repeat it. Find out"
    " whether it happened, and say so with todo_effect."
)
# These warnings' own advice names methods, which a model cannot call.
_IN_TOOLS_TERMS = {
    "effect_in_doubt": _IN_DOUBT,
    "effect_recorded": "Another agent has done part of this; see effects. Do not repeat it.",
}


def claim(workplace: Workplace, params: JsonObject) -> JsonObject:
    caller = workplace.caller
    leased = workplace.call(todos.CLAIM, params | {"host": (caller and caller.host) or None})
    goal_id = params["goal_id"]
    if caller:
        note_lease(workplace.context, caller, goal_id, leased, params.get("ttl_s"))
    reply = _with_effects(workplace, goal_id, leased.todo_id, leased)
    for warning in reply["warnings"]:
        warning["message"] = _IN_TOOLS_TERMS.get(warning["warning"], warning["message"])
    return reply


def complete(workplace: Workplace, params: JsonObject) -> todos.TodoWritten:
    try:
        return workplace.call(acceptance.COMPLETE, params)
    except PreconditionFailed as refusal:
        if refusal.fields.get("field") == "read_back":  # Its advice names methods, not tools.
            raise PreconditionFailed(_IN_DOUBT, **refusal.fields) from refusal
        raise


def read(workplace: Workplace, params: JsonObject) -> JsonObject:
    review = workplace.call(REVIEW, params)
    return _with_effects(workplace, review.goal_id, review.todo.todo_id, review)


def _with_effects(workplace: Workplace, goal_id: str, todo_id: str, result: object) -> JsonObject:
    """The result, with what was done outside for the todo, so that nobody does it again."""
    effects: list[JsonObject] = []
    for turn in turns_on(workplace.context, goal_id, todo_id):
        if turn.intent is not None:
            effects.append({"outcome": "unknown", "by": turn.agent_id, "intent": turn.intent})
        effects += [
            {"outcome": "happened", "by": turn.agent_id, "phase": phase, "result": done}
            for phase, done in zip(turn.phases, turn.checkpoints, strict=False)
        ]
    reply: JsonObject = msgspec.to_builtins(result)
    return reply | {"effects": effects} if effects else reply


def block(workplace: Workplace, params: JsonObject) -> todos.TodoWritten:
    """An update needs no lease. So a renewal proves it, and the update counts on that revision."""
    if "note" not in params:
        raise InvalidParams("Say in the note what blocks it", field="note")
    note = params.pop("note")
    renewed = workplace.call(todos.RENEW, params)
    change = {"status": "blocked", "note": note, "expected_revision": renewed.revision}
    todo = {"goal_id": params["goal_id"], "todo_id": renewed.todo_id}
    return workplace.call(todos.UPDATE, todo | change)


def journal_effect(workplace: Workplace, params: JsonObject) -> journal.TurnWritten:
    stage, text = params.pop("stage", None), params.pop("text", None)
    if stage not in STAGES:
        raise InvalidParams(f"stage must be one of {', '.join(STAGES)}", field="stage")
    if not isinstance(text, str) or not text.strip():
        raise InvalidParams("Say in text what the effect is", field="text")
    goal = {"goal_id": params["goal_id"]}
    todo_id = workplace.call(todos.RENEW, params).todo_id
    turns = turns_on(workplace.context, params["goal_id"], todo_id)
    in_doubt = next((turn for turn in turns if turn.intent is not None), None)
    if stage == "about_to":
        if in_doubt:
            raise PreconditionFailed(_IN_DOUBT, field="stage", turn_id=in_doubt.turn_id)
        _end_own_effect_turn(workplace, params)
        turn_id = workplace.call(journal.BEGIN_TURN, params | {"phases": [_PHASE]}).turn_id
        phase = {"turn_id": turn_id, "lease": params["lease"], "phase": _PHASE}
        return workplace.call(journal.INTEND, goal | phase | {"intent": {"text": text}})
    if in_doubt is None:
        raise PreconditionFailed("No effect is in doubt; begin with about_to", field="stage")
    found = {"turn_id": in_doubt.turn_id, "happened": stage == "happened"}
    result = {"intent": in_doubt.intent, "text": text}
    written = workplace.call(journal.READ_BACK, params | found | {"result": result})
    if written.status == "running" and in_doubt.phases == (_PHASE,):
        return workplace.call(journal.END_TURN, goal | {"turn_id": in_doubt.turn_id})
    return written


def _end_own_effect_turn(workplace: Workplace, params: JsonObject) -> None:
    """Free the agent's lane of an effect on a todo that it has left. That one stays in doubt."""
    goal = {"goal_id": params["goal_id"]}
    turn_id = workplace.call(AGENT_VIEW, goal | {"agent_id": params["agent_id"]}).turn_id
    turn = goal | {"turn_id": turn_id}
    if turn_id and workplace.call(journal.RECOVER_TURN, turn).turn.phases == (_PHASE,):
        workplace.call(journal.END_TURN, turn)
