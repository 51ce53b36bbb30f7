"""What the evidence of a request refers to outside the database: session logs and git."""

from collections.abc import Sequence

from lifeloop.core.context import Context
from lifeloop.evidence.proofs import verify
from lifeloop.evidence.sessions import Sessions
from lifeloop.project.locate import Project
from lifeloop_protocol.evidence import Proof, Reference
from lifeloop_protocol.work.acceptance import Finding


def proofs_for(context: Context, project: str, findings: Sequence[Finding]) -> list[Proof | None]:
    references = {
        index: Reference(
            tool_use_id=each.tool_use_id,
            match=each.match,
            session_id=each.session_id,
            transcript=each.transcript,
        )
        for index, each in enumerate(findings)
        if each.tool_use_id or each.match
    }
    sessions = Sessions(context, Project(project), Project(project).notebooks_root)
    verified = dict(zip(references, verify(sessions, list(references.values())), strict=True))
    return [verified[index].proof if index in verified else None for index in range(len(findings))]
