"""What the evidence of a request refers to outside the database: session logs and git."""

import os
import subprocess
from collections.abc import Sequence
from contextlib import suppress

from lifeloop.core.context import Context
from lifeloop.evidence.proofs import verify
from lifeloop.evidence.sessions import Sessions
from lifeloop_protocol.evidence import Proof, Reference
from lifeloop_protocol.work.acceptance import Finding

GIT_WAIT_S = 3


def head_commit(project: str) -> str | None:
    # Inside a git hook, GIT_DIR would name another repository.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.check_output(
            ["git", "-C", project, "rev-parse", "--verify", "HEAD"],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=environment,
            timeout=GIT_WAIT_S,
            text=True,
        ).strip()
    return None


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
    sessions = Sessions(context, project, f"{project}/.crewhaus")
    verified = dict(zip(references, verify(sessions, list(references.values())), strict=True))
    return [verified[index].proof if index in verified else None for index in range(len(findings))]
