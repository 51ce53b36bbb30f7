"""One plan: YAML frontmatter with its proofs, then numbered steps among any notes.

The frontmatter files proofs by step number, which an inserted line silently shifts. So a proof
that has a binding follows its step's words, and only one without falls back on the number.
"""

import re
from collections import defaultdict
from typing import Any

from msgspec import Struct

from lifeloop.core.clock import iso_time
from lifeloop.formats.javascript import WHITESPACE, collapse
from lifeloop.formats.yaml_text import YamlEditor, quoted, read_yaml
from lifeloop.notebook.files.bindings_json import OwnFile, StoredProof, read_proof, read_status
from lifeloop.notebook.files.folder import Store
from lifeloop.notebook.files.realign import realign
from lifeloop.storage.files import unusable
from lifeloop_protocol.evidence import Proof
from lifeloop_protocol.notebook import plans as wire
from lifeloop_protocol.notebook.common import Status

is_plan_name = re.compile(r"(plan-[0-9]{4})(?:-.*)?\.md", re.DOTALL).fullmatch
NO_STEPS = "_no steps yet_"
_STEP = re.compile(r"\d+[.)]\s*\[([^\]]{0,20})\](?!\()\s*(.+)", re.DOTALL)


class Remembered(Struct, omit_defaults=True):
    text: str
    marked: Status
    command: str | None = None


class PlanOwnFile(OwnFile):
    # As of our last write.
    steps: list[Remembered] = []


class Filed(Struct):
    """A proof, and where the frontmatter holds it."""

    stored: StoredProof
    under: str
    index: int


class StepLine(Struct):
    line: int
    marked: Status
    text: str
    command: str | None = None
    filed: list[Filed] = []
    added: list[dict[str, Any]] = []


def slug_of(title: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", title.lower()).strip("-")[:40].rstrip("-") or "plan"


class PlanFile:
    def __init__(self, store: Store, file_name: str, text: str | None = None) -> None:
        self._store = store
        self.name, self.plan_id = f"plans/{file_name}", file_name[:9]
        self._own_name = f"plans/{self.plan_id}.lifeloop.json"
        self._path = store.path(self.name)
        self._own = PlanOwnFile() if text else store.read_json(self._own_name, PlanOwnFile)
        self._lines = (text or store.read(self.name) or "").split("\n")
        self._start, self._end = self._find_frontmatter()
        self._front = read_yaml(self._frontmatter(), self._path, self._start + 1)
        if not isinstance(self._front, dict) or self._text("id").lower() != self.plan_id:
            raise unusable(
                self._path, f"The frontmatter must say id: {self.plan_id}", self._start + 1
            )
        self.steps = self._read_steps()
        self._dropped: list[Filed] = []
        moved = realign(self._own.steps, self.steps)
        for was, at in moved.items():  # Even if reworded: fixing a typo must not lift the rule.
            self.steps[at].command = self._own.steps[was].command
        self._attach_proofs(moved)

    def _find_frontmatter(self) -> tuple[int, int]:
        lines = [line.rstrip(WHITESPACE) for line in self._lines]
        first = next((at for at, line in enumerate(lines) if line), 0)
        if lines[first] != "---" or "---" not in lines[first + 1 :]:
            raise unusable(self._path, "A plan begins with YAML between two --- lines", first + 1)
        return first + 1, lines.index("---", first + 1)

    def _frontmatter(self) -> str:
        return "\n".join(self._lines[self._start : self._end]) + "\n"

    def _text(self, key: str) -> str:
        value = self._front.get(key)
        return value.strip(WHITESPACE) if isinstance(value, str) else ""

    def _read_steps(self) -> list[StepLine]:
        steps: list[StepLine] = []
        for at, line in enumerate(self._lines[self._end :], self._end):
            if not (found := _STEP.fullmatch(line.strip(WHITESPACE))):
                continue
            if status := read_status(found[1]):
                steps.append(StepLine(at, status, collapse(found[2])))
            else:
                message = (
                    f"Not read as a step: [{found[1]}] is not open, in_progress, claimed or proven"
                )
                self._store.warn("unreadable_line", message, self.name, at + 1)
        if len(steps) > wire.MAX_STEPS:
            raise unusable(self._path, f"A plan holds at most {wire.MAX_STEPS} steps")
        return steps

    def _attach_proofs(self, moved: dict[int, int]) -> None:
        by_number = self._front.get("proofs") or {}
        if not (
            isinstance(by_number, dict)
            and all(isinstance(v, list | None) for v in by_number.values())
        ):
            raise unusable(self._path, "proofs must map step numbers to lists", self._start + 1)
        # Proofs filed together for the same words belong to one step, and move as one.
        groups: dict[tuple[int, str | None], list[Filed]] = defaultdict(list)
        for under, values in by_number.items():
            for index, stored in enumerate(map(read_proof, values or ())):
                if stored and re.fullmatch(r"[0-9]{1,9}", str(under)):
                    binding = self._own.bindings.get(stored.key)
                    groups[int(under), binding.text if binding else None].append(
                        Filed(stored, under, index)
                    )
        for (number, text), filed in groups.items():
            at = number - 1 if text is None else moved.get(number - 1, -1)
            if 0 <= at < len(self.steps) and text in (None, self.steps[at].text):
                self.steps[at].filed += filed
            elif len(twins := [step for step in self.steps if step.text == text]) == 1:
                twins[0].filed += filed  # As after a rewording that was undone.

    def proofs(self, step: StepLine) -> list[Proof]:
        proofs = [self._own.shown(filed.stored) for filed in step.filed]
        return [proof for proof in proofs if step.command in (None, proof.command)]

    def shown(self) -> wire.Plan:
        steps = []
        for number, step in enumerate(self.steps, 1):
            proofs, status = self.proofs(step), step.marked
            if status == "proven" and not proofs:
                status = "claimed"
                message = f"Step {number} is marked proven, but no proof is of these words"
                self._store.warn("unproven", message, self.name, step.line + 1)
            steps.append(
                wire.Step(
                    step=number, status=status, text=step.text, proofs=proofs, command=step.command
                )
            )
        title = self._text("title") or self.plan_id
        return wire.Plan(
            plan_id=self.plan_id,
            title=title,
            steps=steps,
            slug=self._text("slug") or slug_of(title),
            created_at=self._text("createdAt"),
            updated_at=self._text("updatedAt"),
        )

    def add_step(self, text: str, command: str | None) -> None:
        trimmed = [line.strip() for line in self._lines]
        if self.steps:
            at = self.steps[-1].line + 1
            while at < len(trimmed) and trimmed[at] and self._lines[at][0] in " \t":
                at += 1  # Past the last step's own indented notes.
        elif NO_STEPS in trimmed[self._end :]:
            del self._lines[at := trimmed.index(NO_STEPS, self._end)]
        else:
            at = len(trimmed)
        self._lines.insert(at, "")
        self.steps.append(StepLine(at, "open", text, command))

    def reword(self, step: StepLine, text: str) -> None:
        self._dropped += step.filed
        step.text, step.filed = text, []

    def add_proof(self, step: StepLine, proof: Proof) -> None:
        step.added.append(self._own.bind(proof, step.text, self._store.context.clock()))

    def texts(self, editor: YamlEditor) -> dict[str, str]:
        """Our own file first: bindings without their proofs are harmless."""
        front = editor.load(self._frontmatter(), self._path, self._start + 1)
        front["updatedAt"] = quoted(iso_time(self._store.context.clock()))
        self._refile_proofs(front)
        remember = self._own.bindings or self._own.steps or any(each.command for each in self.steps)
        self._own.steps = [Remembered(each.text, each.marked, each.command) for each in self.steps]
        for number, step in enumerate(self.steps, 1):
            self._lines[step.line] = f"{number}. [{step.marked}] {step.text}"
        body = "\n".join(self._lines[self._end + 1 :]).rstrip("\n")
        texts = {self.name: f"---\n{editor.dump(front)}---\n{body}\n"}
        return {self._own_name: self._own.text()} | texts if remember else texts

    def _refile_proofs(self, front: Any) -> None:
        """Put each proof under its step's present number, where the other program looks."""
        by_number = front.get("proofs") or {}
        lists = {str(under): values for under, values in by_number.items()}
        leaving, arriving = list(self._dropped), []
        for number, step in enumerate(self.steps, 1):
            moved = [filed for filed in step.filed if int(filed.under) != number]
            leaving += moved
            values = [lists[filed.under][filed.index] for filed in moved]
            arriving.append((str(number), values + [quoted(added) for added in step.added]))
        for filed in sorted(leaving, key=lambda filed: -filed.index):
            del lists[filed.under][filed.index]
        for under, values in arriving:
            if values and lists.get(under) is None:
                by_number[quoted(under)] = lists[under] = []
            if values:
                lists[under] += values
        for under in [under for under, values in by_number.items() if not values]:
            del by_number[under]
        if by_number:
            front["proofs"] = by_number
        else:
            front.pop("proofs", None)


def new_plan_text(editor: YamlEditor, plan_id: str, title: str, now: str) -> str:
    front = {"id": plan_id, "slug": slug_of(title), "title": title, "createdAt": now}
    return f"---\n{editor.dump(quoted(front))}---\n\n# {title}\n\n## Steps\n\n{NO_STEPS}\n"
