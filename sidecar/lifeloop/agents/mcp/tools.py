"""The tools that a model is offered."""

from lifeloop.agents.mcp import adapters, todo_calls
from lifeloop.agents.mcp.adapters import MAX_TEXT_BYTES
from lifeloop.agents.mcp.tool import Tool, schema_of
from lifeloop_protocol.evidence import Reference

_LEASE = "goal_id agent_id todo_id lease"
_HELD = f"{_LEASE} operation_id"
_CITED = "session_id match tool_use_id"
_AS_HOLDER = (adapters.in_goal, adapters.as_holder)
_HOW_TO_CITE = (
    "Cite a command that you ran: give its start as match."
    " Run it on its own: a pipe or a `;` after it hides its status."
)
_CITING = schema_of(Reference)["properties"]
_STRINGS = {"type": "array", "items": {"type": "string"}}
_MATCHES = {"matches": _STRINGS | {"description": "As match, for several commands."}}
_TEXT = {"text": {"type": "string", "description": f"Any text, up to {MAX_TEXT_BYTES} bytes."}}
_NOTE = {"note": {"type": "string", "description": "What blocks it."}}
_EFFECT = {
    "stage": {"type": "string", "enum": list(todo_calls.STAGES)},
    "text": {
        "type": "string",
        "description": "What you will do, and how to check on it; afterwards, what you found.",
    },
}

# Those that are used so often that a host should not hide them behind a search.
DAILY_TOOLS = (
    *("recall", "focus_set", "requirement_add"),
    *("plan_create", "step_add", "step_update", "step_prove"),
    *("todo_claim", "todo_get", "todo_ask", "todo_complete", "todo_release"),
)

TOOLS = {
    "resume": Tool(
        method_name="resume",
        fields="goal_id agent_id",
        advice="Call this when you are unsure where you were.",
        to_params=(adapters.in_notebook, adapters.own_session, adapters.in_goal_if_named),
    ),
    "recall": Tool(
        method_name="recall",
        fields="words around since file limit",
        advice="Use it before you ask the user something that they may have told you already.",
        to_params=(adapters.in_notebook,),
    ),
    "focus_set": Tool(
        method_name="notebook.focus.set",
        fields="body session_id",
        advice="Keep it short, and current.",
        to_params=(adapters.in_notebook, adapters.own_session),
    ),
    "requirement_add": Tool(
        method_name="notebook.requirement.add",
        fields="text session_id",
        advice="Do this at once for each rule or wish that must outlast this context.",
        to_params=(adapters.in_notebook, adapters.own_session, adapters.session_as_source),
    ),
    "requirement_update": Tool(
        method_name="notebook.requirement.update",
        fields="requirement_id status",
        advice="Drop one only if the user withdrew it.",
        to_params=(adapters.in_notebook,),
    ),
    "plan_create": Tool(
        method_name="notebook.plan.create",
        fields="title steps",
        advice="Make each step something that a command can prove.",
        to_params=(adapters.in_notebook,),
    ),
    "step_add": Tool(
        method_name="notebook.step.add",
        fields="plan_id text command",
        advice="Name its command if you know it.",
        to_params=(adapters.in_notebook,),
    ),
    "step_update": Tool(
        method_name="notebook.step.update",
        fields="plan_id step status text session_id",
        advice="Use claimed for work done but not proven. A step that is claimed or in progress"
        " is proven as soon as its command passes.",
        to_params=(adapters.in_notebook, adapters.own_session),
    ),
    "step_prove": Tool(
        method_name="notebook.step.prove",
        fields=f"plan_id step {_CITED}",
        advice=_HOW_TO_CITE,
        to_params=(adapters.in_notebook, adapters.own_log, adapters.citing),
        own_schemas=_CITING,
    ),
    "evidence": Tool(
        method_name="notebook.evidence",
        fields="session_id limit",
        advice="Use it when a proof is refused.",
        to_params=(adapters.in_notebook, adapters.own_log),
    ),
    "todo_add": Tool(
        method_name="work.todo.add",
        fields="goal_id text priority depends_on commands operation_id",
        advice="Other agents can claim it.",
        to_params=(adapters.in_goal,),
    ),
    "todo_claim": Tool(
        method_name="work.todo.claim",
        fields="goal_id agent_id todo_id ttl_s operation_id",
        advice="Leave agent_id out: your session names you. The lease is renewed while you work;"
        " claim your own again if you lost its token.",
        to_params=(adapters.in_goal, adapters.own_name, adapters.own_checkout),
        run=todo_calls.claim,
    ),
    "todo_get": Tool(
        method_name="work.review",
        fields="goal_id todo_id",
        summary="Read a todo: its criteria, evidence, answers and outside effects.",
        advice="It needs no lease.",
        to_params=(adapters.in_goal,),
        run=todo_calls.read,
    ),
    "todo_ask": Tool(
        method_name="work.todo.ask",
        fields=f"{_HELD} text",
        advice="Then claim another. The answer comes with this todo's next claim.",
        to_params=_AS_HOLDER,
    ),
    "todo_block": Tool(
        method_name="work.todo.release",
        fields=f"{_LEASE} note",
        summary="Set aside a todo that you hold and nobody can do now.",
        advice="It stays blocked until a person reopens it. For a question, use todo_ask.",
        to_params=_AS_HOLDER,
        run=todo_calls.block,
        own_schemas=_NOTE,
        own_required=("note",),
    ),
    "todo_effect": Tool(
        method_name="work.turn.read_back",
        fields=f"{_LEASE} stage text",
        summary="Journal an outside effect that must not happen twice, such as a payment or mail.",
        advice="Call it with about_to first, and afterwards with happened or did_not_happen."
        " Those two also read back an effect that another agent left in doubt.",
        to_params=_AS_HOLDER,
        run=todo_calls.journal_effect,
        own_schemas=_EFFECT,
        own_required=("stage", "text"),
    ),
    "todo_complete": Tool(
        method_name="work.todo.complete",
        fields=f"{_HELD} {_CITED} matches no_change_reason",
        advice="Run its commands first: the latest call of each is cited for you.",
        to_params=(
            *_AS_HOLDER,
            adapters.own_checkout,
            adapters.own_log,
            adapters.citing_or_naming_the_session,
        ),
        run=todo_calls.complete,
        own_schemas=_CITING | _MATCHES,
    ),
    "todo_release": Tool(
        method_name="work.todo.release",
        fields=f"{_HELD} note",
        advice="Say in the note where you got to.",
        to_params=_AS_HOLDER,
    ),
    "state_put": Tool(
        method_name="continuation.put",
        fields="key text ttl_s",
        advice="Here it is small text for this project; the brief lists the keys.",
        to_params=(adapters.in_thread, adapters.text_as_blob),
        own_schemas=_TEXT,
        own_required=("text",),
    ),
    "state_get": Tool(
        method_name="continuation.get",
        fields="key offset",
        advice="Here it is the text that state_put saved.",
        to_params=(adapters.in_thread,),
        run=adapters.read_piece,
    ),
}
