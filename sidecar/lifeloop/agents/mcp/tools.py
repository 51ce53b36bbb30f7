"""The tools that a model is offered."""

from lifeloop.agents.mcp import adapters
from lifeloop.agents.mcp.adapters import CITING_FIELDS, MAX_TEXT_BYTES
from lifeloop.agents.mcp.tool import Tool, schema_of
from lifeloop_protocol.evidence import Reference

_HELD = "goal_id agent_id todo_id lease operation_id"
_HOW_TO_CITE = (
    "Cite a command that you ran: give its start as match."
    " Run it on its own: a pipe or a `;` after it hides its status."
)
_SESSION = {
    "session_id": {"type": "string", "description": "Only if it is asked for; the brief has it."}
}
_CITING = schema_of(Reference)["properties"] | _SESSION
_MATCHES = {
    "matches": {
        "type": "array",
        "items": {"type": "string"},
        "description": "As match, for several commands.",
    }
}
_TEXT = {"text": {"type": "string", "description": f"Any text, up to {MAX_TEXT_BYTES} bytes."}}

TOOLS = {
    "resume": Tool(
        method_name="resume",
        fields="goal_id agent_id",
        advice="Call this when you are unsure where you were.",
        to_params=(adapters.in_notebook, adapters.own_session, adapters.in_goal_if_named),
    ),
    "recall": Tool(
        method_name="recall",
        fields="words limit",
        advice="Use it before you ask the user something that they may have told you already.",
        to_params=(adapters.in_notebook,),
        is_daily=True,
    ),
    "focus_set": Tool(
        method_name="notebook.focus.set",
        fields="body session_id",
        advice="Keep it short, and current.",
        to_params=(
            adapters.in_notebook,
            adapters.own_session,
        ),
        own_schemas=_SESSION,
        overwrites=True,
        is_daily=True,
    ),
    "requirement_add": Tool(
        method_name="notebook.requirement.add",
        fields="text session_id",
        advice="Do this at once for each rule or wish that must outlast this context.",
        to_params=(adapters.in_notebook, adapters.own_session, adapters.session_as_source),
        own_schemas=_SESSION,
        is_daily=True,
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
        is_daily=True,
    ),
    "step_add": Tool(
        method_name="notebook.step.add",
        fields="plan_id text command",
        advice="Name its command if you know it.",
        to_params=(adapters.in_notebook,),
        is_daily=True,
    ),
    "step_update": Tool(
        method_name="notebook.step.update",
        fields="plan_id step status text session_id",
        advice="Use claimed for work done but not proven. A step that is claimed or in progress"
        " is proven as soon as its command passes.",
        own_schemas=_SESSION,
        to_params=(
            adapters.in_notebook,
            adapters.own_session,
        ),
        is_daily=True,
    ),
    "step_prove": Tool(
        method_name="notebook.step.prove",
        fields=f"plan_id step {CITING_FIELDS}",
        advice=_HOW_TO_CITE,
        to_params=(adapters.in_notebook, adapters.own_log, adapters.citing),
        own_schemas=_CITING,
        is_daily=True,
    ),
    "evidence": Tool(
        method_name="notebook.evidence",
        fields="session_id limit",
        advice="Use it when a proof is refused.",
        to_params=(
            adapters.in_notebook,
            adapters.own_log,
        ),
        own_schemas=_SESSION,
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
        advice="Claim your own again to extend it, or if you lost its lease.",
        to_params=(adapters.in_goal,),
    ),
    "todo_complete": Tool(
        method_name="work.todo.complete",
        fields=f"{_HELD} {CITING_FIELDS} matches",
        advice="Run its commands first: the latest call of each is cited for you.",
        to_params=(adapters.in_goal, adapters.own_log, adapters.citing_every_command),
        own_schemas=_CITING | _MATCHES,
    ),
    "todo_release": Tool(
        method_name="work.todo.release",
        fields=f"{_HELD} note",
        advice="Say in the note where you got to.",
        to_params=(adapters.in_goal,),
    ),
    "state_put": Tool(
        method_name="continuation.put",
        fields="key text ttl_s",
        advice="Here it is small text for this project; the brief lists the keys.",
        to_params=(adapters.in_thread, adapters.text_as_blob),
        own_schemas=_TEXT,
        own_required=("text",),
        overwrites=True,
    ),
    "state_get": Tool(
        method_name="continuation.get",
        fields="key",
        advice="Here it is the text that state_put saved.",
        to_params=(adapters.in_thread, adapters.at_most_a_text),
        to_text=lambda entry: entry.blob.decode(errors="replace"),
    ),
}
