"""Judges a call that a hook has just seen, without waiting for the host to log it."""

import json
from contextlib import suppress

from msgspec import Raw
from msgspec.structs import replace

from lifeloop.core.context import Context
from lifeloop.evidence.attempts import Attempt
from lifeloop.evidence.commands import Line, recorded_command
from lifeloop.evidence.neighbours import Neighbours
from lifeloop.evidence.proofs import verify, verify_attempt
from lifeloop.evidence.scene import Scene
from lifeloop.evidence.sessions import Sessions
from lifeloop.formats.secrets import blank_secrets
from lifeloop.hosts.hook_contract import ShellCall
from lifeloop.project.locate import Project
from lifeloop_protocol.errors import EvidenceRejected
from lifeloop_protocol.evidence import Proof, Reference

# More than a proof's excerpt can hold.
_OUTPUT_CHARS = 16_000


class Witness:
    """One call, which can be asked whether it proves each of several commands."""

    def __init__(
        self,
        context: Context,
        neighbours: Neighbours,
        project: Project,
        session_id: str,
        call: ShellCall,
    ) -> None:
        self._scene = Scene(context, neighbours, project, takes_digest=False)
        line = Line(call.command, call.cwd, call.shell)
        self._was_recorded = recorded_command(line) is not None
        now_s = context.clock()
        # Nobody chose to cite this call, so no secret of its may reach the project's files.
        self._attempt = Attempt(
            call_id=call.call_id,
            tool_name="shell",
            input=Raw(json.dumps({"command": call.command})),
            output=Raw(json.dumps(blank_secrets(call.output[:_OUTPUT_CHARS]))),
            line=line,
            outcome=call.outcome,
            has_ended=True,
            hid_failure=call.hid_failure,
            started_s=None if call.duration_s is None else now_s - call.duration_s,
            ended_s=now_s,
            lineage=(session_id,),
        )

    def proof_of(self, command: str) -> Proof | None:
        scene = self._scene
        with suppress(EvidenceRejected):
            if self._was_recorded:  # The run's own record knows more than the line's status.
                runs = Sessions(scene.context, scene.project, scene.project.notebooks_root)
                return _blanked(
                    verify(scene, runs, [Reference(match=command)], [command])[0].proof, command
                )
            return _blanked(verify_attempt(scene, self._attempt, command).proof, command)
        return None


def _blanked(proof: Proof, command: str) -> Proof:
    return replace(
        proof,
        command=blank_secrets(proof.command or ""),
        result_digest=blank_secrets(proof.result_digest),
        satisfies=(command,),
    )
