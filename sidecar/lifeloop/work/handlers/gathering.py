"""Reads the facts that a rule asks for, from git and from session logs.

Invariant: they are read while no transaction is open. A log may be large and git may be slow, and
a write holds up every other agent. What reads them is imported on first use, being slow to load.
"""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from lifeloop.core.context import Context
from lifeloop.evidence.neighbours import Neighbours
from lifeloop.project.git_layout import work_tree_of
from lifeloop.project.locate import Project, find_project
from lifeloop.work.handlers.paths import storable_project
from lifeloop.work.rules import facts as asked
from lifeloop.work.rules.facts import Caller, Cited, Facts, Files, Tip
from lifeloop_protocol.errors import InvalidParams, LifeloopError, printable
from lifeloop_protocol.evidence import Reference
from lifeloop_protocol.work.acceptance import Finding

if TYPE_CHECKING:
    from lifeloop.evidence.scene import Scene

T = TypeVar("T")
_NOWHERE = Caller(checkout="", is_named=False, is_worktree=False, owned_paths=set())


class Gatherer:
    """Serves one request."""

    def __init__(
        self,
        neighbours: Neighbours,
        context: Context,
        named_folder: str | None,
        findings: Sequence[Finding] = (),
    ) -> None:
        self._neighbours = neighbours
        self._context = context
        self._named_folder = named_folder
        self._findings = findings
        self._scenes: dict[str, Scene] = {}
        try:
            self.facts = Facts(self._caller())
        except (LifeloopError, OSError):
            self.facts = Facts(None if named_folder else _NOWHERE)

    def run(self, attempt: Callable[[Facts], T]) -> T:
        """Repeat a transaction until it has the facts that it needs. Each round adds one."""
        facts = self.facts
        while True:
            try:
                return attempt(facts)
            except asked.CallerNeeded:
                facts.caller = self._caller()
            except asked.TipNeeded as needed:
                self.read_tip(needed.checkout)
            except asked.FilesNeeded as needed:
                self._read_files(self._scene(needed.checkout), needed.checkout)
            except asked.CitedNeeded as needed:
                self._verify(needed.checkout, needed.commands)
            except asked.SequelNeeded as needed:
                self._read_sequel(needed.checkout, needed.passed)

    def _caller(self) -> Caller:
        project = storable_project(self._named_folder)
        return Caller(
            checkout=project.checkout,
            is_named=bool(self._named_folder),
            is_worktree=project.is_worktree,
            owned_paths=project.owned_paths(),
        )

    def read_tip(self, checkout: str) -> None:
        exists, commit = os.path.isdir(checkout), None
        if exists and work_tree_of(checkout):
            from lifeloop.project.git import head_commit

            commit = head_commit(checkout)
        self.facts.tips[checkout] = Tip(exists, commit)

    def _scene(self, checkout: str) -> "Scene":
        from lifeloop.evidence.scene import Scene

        if checkout not in self._scenes:
            repository = find_project(checkout).repository if os.path.isdir(checkout) else checkout
            project = Project(checkout, repository)
            self._scenes[checkout] = Scene(
                self._context, self._neighbours, project, takes_digest=True
            )
        return self._scenes[checkout]

    def _read_files(self, scene: "Scene", checkout: str) -> None:
        from lifeloop.evidence.scene import Unchecked

        content = scene.content(checkout)
        if not isinstance(content, Unchecked):
            self.facts.contents[checkout] = Files(digest=content.digest)
        elif content.is_outside_git:
            self.facts.contents[checkout] = Files()
        else:
            self.facts.contents[checkout] = Files(problem=printable(content.why))

    def _read_sequel(self, checkout: str, passed: asked.Pass) -> None:
        from lifeloop.work.handlers.later_failures import has_failed_since

        has_failed = has_failed_since(self._scene(checkout), self._neighbours, passed)
        self.facts.failed_since[checkout, passed.key] = has_failed

    def _verify(self, checkout: str, commands: tuple[str, ...]) -> None:
        from lifeloop.evidence.proofs import verify
        from lifeloop.evidence.sessions import Sessions

        references = {
            index: Reference(
                tool_use_id=finding.tool_use_id,
                match=finding.match,
                session_id=finding.session_id,
                transcript=finding.transcript,
            )
            for index, finding in enumerate(self._findings)
            if finding.tool_use_id or finding.match
        }
        scene = self._scene(checkout)
        sessions = Sessions(self._context, scene.project, scene.project.notebooks_root)
        verified = verify(scene, sessions, list(references.values()), commands, allow_others=True)
        judged_by = {each.checkout for each in verified} or {checkout}
        if len(judged_by) > 1:
            reason = f"The cited calls are of work in different checkouts: {sorted(judged_by)}"
            raise InvalidParams(reason, field="evidence")
        proofs = {index: each.proof for index, each in zip(references, verified, strict=True)}
        cited = Cited(
            proofs=[proofs.get(index) for index in range(len(self._findings))],
            checkout=judged_by.pop(),
            warnings=list(dict.fromkeys(warning for each in verified for warning in each.warnings)),
        )
        self.facts.verified[checkout, commands] = cited
        self._read_files(scene, cited.checkout)
