"""One plan: YAML frontmatter with its proofs, then numbered steps among any notes.

The frontmatter files proofs by step number, which an inserted line silently shifts. So a proof
that has a binding follows its step's words, and only one without falls back on the number.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import zip_longest
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from lifeloop.core.clock import iso_time
from lifeloop.formats.javascript import WHITESPACE, collapse
from lifeloop.formats.yaml_text import YamlDocument, read_yaml
from lifeloop.notebook.files.bindings_json import (
    Claim,
    KnownStep,
    PlanOwnFile,
    StoredProof,
    new_proofs,
    read_proof,
)
from lifeloop.notebook.files.folder import NotebookFolder
from lifeloop.notebook.files.step_lines import find_steps, realign
from lifeloop.storage.files import as_warning, unusable
from lifeloop_protocol.errors import NotFound, UnusableFile
from lifeloop_protocol.evidence import Proof
from lifeloop_protocol.notebook import plans as wire
from lifeloop_protocol.notebook.common import Status

_NO_STEPS = "_no steps yet_"
OWN_SUFFIX = ".lifeloop.json"
# The frontmatter says when the plan has a file of our own, so that the loss of it is noticed.
_OWN_KEY = "lifeloop"
_MAX_SLUG_CHARS = 40
_FILE_NAME = re.compile(r"(?P<plan_id>plan-[0-9]{4})(?:-.*)?\.md", re.DOTALL)
# Frontmatter just as we write it, with only those escapes that YAML and JSON share.
_FIELD = r'\w{1,99}: "(?:[^"\\\n]++|\\["\\])*+"\n'
_AS_WRITTEN = rf'(?:{_FIELD}|proofs:\n(?:  "\d{{1,9}}":\n(?:    - {_FIELD}(?:      {_FIELD})*)+)+)+'


class _FiledProof(Struct):
    """A proof, and where the frontmatter holds it."""

    stored: StoredProof
    # The key under `proofs:`, which is a step's number, and the place in that key's list.
    under: str
    index: int


class StepLine(KnownStep, kw_only=True):
    """A step as the file has it now."""

    # An index into the file's lines.
    line: int
    filed_proofs: list[_FiledProof] = []
    unsaved_proofs: list[dict[str, Any]] = []


def plan_id_of(file_name: str) -> str | None:
    """The id in a name such as `plan-0001-title.md`, or None if that is no plan's name."""
    found = _FILE_NAME.fullmatch(file_name)
    return found["plan_id"] if found else None


def _slug_of(title: str) -> str:
    """The title as it stands in the file's name."""
    slug = re.sub(r"[^a-z0-9]+", "-", title.lower()).strip("-")
    return slug[:_MAX_SLUG_CHARS].rstrip("-") or "plan"


def _read_as_written(text: str) -> dict[str, Any] | None:
    """Frontmatter that nobody has touched, else None. It spares a brief the slow YAML library."""
    if not (text.replace("\n", "").isprintable() and re.fullmatch(_AS_WRITTEN, text)):
        return None
    front: dict[str, Any] = {}
    # By a line's indent, the mapping that its key goes into.
    mappings, proofs = {"": front}, list[dict[str, Any]]()
    for indent, key, value in re.findall(r'(?m)^([ -]*)"?(\w+)"?: ?(.*)', text):
        if "-" in indent:
            indent = indent.replace("-", " ")
            mappings[indent] = {}
            proofs.append(mappings[indent])
        if key in mappings[indent]:
            return None  # The library says where.
        if value:
            mappings[indent][key] = msgspec.json.decode(value)
        elif indent:
            mappings[indent][key] = proofs = []
        else:
            front[key] = mappings["  "] = {}
    return front


class PlanFile:
    """A plan's file and our own beside it, parsed. Change the steps, and `save`."""

    def __init__(self, notebook: NotebookFolder, file_name: str, new_text: str = "") -> None:
        """Read the plan from disk, or with `new_text` begin one that is not there yet."""
        self._notebook = notebook
        self._file_name = file_name
        self.plan_id = file_name[: len("plan-0000")]
        self._name = f"plans/{file_name}"
        self._own_name = f"plans/{self.plan_id}{OWN_SUFFIX}"
        self._path = notebook.path(self._name)
        text = new_text or notebook.read(self._name) or ""
        self._lines = text.split("\n")
        self._front_start, self._front_end = self._find_frontmatter()
        front = self._frontmatter()
        self._front = _read_as_written(front) or read_yaml(front, self._path, self._front_start + 1)
        if not isinstance(self._front, dict) or self._field("id").lower() != self.plan_id:
            problem = f"The frontmatter must say id: {self.plan_id}"
            raise unusable(self._path, problem, self._front_start + 1)
        # Set if our own file is lost or damaged. The steps can then be read, but none is proven.
        self._own_damage: UnusableFile | None = None
        try:  # After the plan, since a writer saves the two in the other order.
            self._own = PlanOwnFile() if new_text else self._read_own()
        except UnusableFile as error:
            self._own, self._own_damage = PlanOwnFile(), error
            notebook.warnings.append(as_warning(error))
        self._conflict = notebook.unfinished_merge(self._name, text)
        self._wrapped_lines: set[int] = set()
        # Only `as_plan` gives these, since a change may move the lines that they name.
        self._line_warnings: list[tuple[str, str, int]] = []
        self.steps = self._read_steps()
        self._dropped_proofs: list[_FiledProof] = []
        new_index = realign(self._own.steps, self.steps)
        self._attach_remembered({new: self._own.steps[old] for old, new in new_index.items()})
        if not self._own_damage:
            # Proofs that are of no step's words stay in the file, unused.
            for (number, proved_text), proofs in self._group_proofs().items():
                if step := self._step_proved(number, proved_text, new_index):
                    step.filed_proofs += proofs

    def _read_own(self) -> PlanOwnFile:
        own = self._notebook.read_json(self._own_name, PlanOwnFile)
        if _OWN_KEY in self._front and not own.steps:
            problem = (
                f"The commands and proofs of {self._file_name} were kept here, and are gone."
                f" Put this file back, or delete that plan's `{_OWN_KEY}:` line"
            )
            raise self._notebook.unusable(self._own_name, problem)
        return own

    def refuse_change(self) -> None:
        """Refuse if a write could lose something, or a proof could pass over a step's command."""
        if refusal := self._own_damage or self._conflict:
            raise refusal

    def _attach_remembered(self, remembered: dict[int, KnownStep]) -> None:
        """A step keeps its claim while its mark stays. One marked by hand dates from that edit."""
        for index, was in remembered.items():
            step = self.steps[index]
            step.command = was.command  # Even if it was reworded: a typo must not lift the rule.
            if was.marked == step.marked:
                step.claim = was.claim
            elif step.command and step.marked in ("claimed", "proven"):
                step.claim = Claim(os.path.getmtime(self._path))

    def _find_frontmatter(self) -> tuple[int, int]:
        """The indexes of the frontmatter's first line and of the `---` that closes it."""
        lines = [line.rstrip(WHITESPACE) for line in self._lines]
        first = next((at for at, line in enumerate(lines) if line), 0)
        if lines[first] != "---" or "---" not in lines[first + 1 :]:
            raise unusable(self._path, "A plan begins with YAML between two --- lines", first + 1)
        return first + 1, lines.index("---", first + 1)

    def _frontmatter(self) -> str:
        return "\n".join(self._lines[self._front_start : self._front_end]) + "\n"

    def _field(self, key: str) -> str:
        """A text field of the frontmatter; empty if it is missing or is not text."""
        value = self._front.get(key)
        return value.strip(WHITESPACE) if isinstance(value, str) else ""

    def _read_steps(self) -> list[StepLine]:
        found = find_steps(self._lines, self._front_end + 1, self._line_warnings)
        steps = [StepLine(text, marked, line=at) for at, marked, text in found]
        if len(steps) > wire.MAX_STEPS:
            raise unusable(self._path, f"A plan holds at most {wire.MAX_STEPS} steps")
        remembered = {step.text for step in self._own.steps}
        longest = max(map(len, remembered), default=0)
        for step, following in zip_longest(steps, steps[1:]):
            if remembered and step.text not in remembered:
                end = following.line if following else len(self._lines)
                self._unwrap(step, end, remembered, longest)
        return steps

    def _unwrap(self, step: StepLine, end: int, remembered: set[str], longest: int) -> None:
        """Rejoin a step that a formatter has wrapped. Only its old words tell that from a note."""
        text = step.text
        for at in range(step.line + 1, end):
            text = collapse(f"{text} {self._lines[at]}")
            if not self._lines[at].strip() or len(text) > longest:
                return
            if text in remembered:
                step.text = text
                self._wrapped_lines.update(range(step.line + 1, at + 1))
                return

    def _group_proofs(self) -> dict[tuple[int, str | None], list[_FiledProof]]:
        """The frontmatter's proofs by step number and by the words proved, None if unbound.

        Proofs filed together for the same words belong to one step, and move as one.
        """
        by_number = self._front.get("proofs") or {}
        is_mapping = isinstance(by_number, dict)
        if not (is_mapping and all(isinstance(each, list | None) for each in by_number.values())):
            problem = "proofs must map step numbers to lists"
            raise unusable(self._path, problem, self._front_start + 1)
        groups = defaultdict(list)
        for under, values in by_number.items():
            if values is None or not re.fullmatch(r"[0-9]{1,9}", str(under)):
                continue
            for index, value in enumerate(values):
                if stored := read_proof(value):
                    binding = self._own.bindings.get(stored.key)
                    if stored.lifeloop and not binding:
                        continue  # Nothing says any more which words it proved.
                    proved_text = binding.text if binding else None
                    groups[int(under), proved_text].append(_FiledProof(stored, under, index))
        return groups

    def _step_proved(
        self, number: int, proved_text: str | None, new_index: dict[int, int]
    ) -> StepLine | None:
        """The present step that a proof filed under `number` belongs to, if any."""
        if proved_text is None:
            return self.steps[number - 1] if 1 <= number <= len(self.steps) else None
        at = new_index.get(number - 1)
        if at is not None and self.steps[at].text == proved_text:
            return self.steps[at]
        # The words may be elsewhere, as after a rewording that was undone.
        twins = [step for step in self.steps if step.text == proved_text]
        return twins[0] if len(twins) == 1 else None

    def step(self, number: int) -> StepLine:
        if number > len(self.steps):
            raise NotFound(f"{self.plan_id} has {len(self.steps)} step(s)", field="step")
        return self.steps[number - 1]

    def status(self, step: StepLine) -> Status:
        """A step marked proven without a proof is only claimed."""
        return "claimed" if step.marked == "proven" and not self.proofs(step) else step.marked

    def proofs(self, step: StepLine) -> list[Proof]:
        """The proofs that count for a step: if it names a command, only runs of that."""
        proofs = [self._own.as_proof(filed.stored) for filed in step.filed_proofs]
        return [proof for proof in proofs if not step.command or proof.proves(step.command)]

    def as_plan(self) -> wire.Plan:
        """The plan as a reply gives it. Warns of each line that is not read as it may be meant."""
        for warning, message, at in self._line_warnings:
            self._notebook.warn(warning, message, self._name, at + 1)
        steps = []
        for number, step in enumerate(self.steps, 1):
            proofs = self.proofs(step)
            status = step.marked if proofs else self.status(step)
            if status != step.marked and not self._own_damage:  # That has a warning of its own.
                message = f"Step {number} is marked proven, but no proof is of these words"
                self._notebook.warn("unproven", message, self._name, step.line + 1)
            steps.append(
                wire.Step(
                    step=number, status=status, text=step.text, proofs=proofs, command=step.command
                )
            )
        title = self._field("title") or self.plan_id
        return wire.Plan(
            plan_id=self.plan_id,
            title=title,
            steps=steps,
            slug=self._field("slug") or _slug_of(title),
            created_at=self._field("createdAt"),
            updated_at=self._field("updatedAt"),
        )

    def add_step(self, text: str, command: str | None) -> None:
        """Add an open step after the last, so that notes below the list stay below it."""
        lines = self._lines
        if self.steps:
            at = self.steps[-1].line + 1
            while at < len(lines) and lines[at].strip() and lines[at][0] in " \t":
                at += 1  # Past the last step's own indented notes.
        else:
            body = range(self._front_end, len(lines))
            at = next((at for at in body if lines[at].strip() == _NO_STEPS), len(lines))
            del lines[at : at + 1]
        lines.insert(at, "")  # `texts` fills it in.
        self.steps.append(StepLine(text, "open", command, line=at))

    def reword(self, step: StepLine, text: str) -> None:
        """Change a step's words, and drop its proofs, which were of the old ones."""
        self._dropped_proofs += step.filed_proofs
        step.filed_proofs = []
        step.text = text

    def prove(self, step: StepLine, proofs: list[Proof]) -> None:
        step.marked, step.claim, now = "proven", None, self._notebook.context.clock()
        for proof in new_proofs(proofs, self.proofs(step)):
            step.unsaved_proofs.append(self._own.bind(proof, step.text, now))

    def save(self, pins: Iterable[str] = (), others: dict[str, str] | None = None) -> wire.Plan:
        """Write it, then `others`, and read it back: the reply is what the next reader sees."""
        self._notebook.save(self.texts() | (others or {}), pins)
        saved = PlanFile(self._notebook, self._file_name).as_plan()
        return replace(saved, warnings=self._notebook.warnings)

    def texts(self) -> dict[str, str]:
        """The files to save, by name.

        Our own comes first, since after a crash bindings without their proofs are harmless.
        """
        self.refuse_change()
        document = YamlDocument(self._frontmatter(), self._path, self._front_start + 1)
        front = document.data
        front["updatedAt"] = document.quoted(iso_time(self._notebook.context.clock()))
        self._refile_proofs(document)
        texts = {}
        if self._own.bindings or self._own.steps or any(step.command for step in self.steps):
            self._own.steps = [
                KnownStep(step.text, step.marked, step.command, step.claim) for step in self.steps
            ]
            texts = self._own.texts(self._notebook, self._own_name)
        if self._own.steps:
            front[_OWN_KEY] = document.quoted(f"needs its {OWN_SUFFIX}")
        else:
            front.pop(_OWN_KEY, None)
        for number, step in enumerate(self.steps, 1):
            self._lines[step.line] = f"{number}. [{step.marked}] {step.text}"
        lines = [line for at, line in enumerate(self._lines) if at not in self._wrapped_lines]
        body = "\n".join(lines[self._front_end + 1 :]).rstrip("\n")
        texts[self._name] = f"---\n{document.text()}---\n{body}\n"
        return texts

    def _refile_proofs(self, document: YamlDocument) -> None:
        """Put each proof under its step's present number, where the other program looks."""
        front = document.data
        by_number = front.get("proofs") or {}
        # The same lists by text, since the document may read an unquoted key as a number.
        lists = {str(under): values for under, values in by_number.items()}
        leaving = list(self._dropped_proofs)
        arriving = {}
        for number, step in enumerate(self.steps, 1):
            misfiled = [filed for filed in step.filed_proofs if int(filed.under) != number]
            leaving += misfiled
            values = [lists[filed.under][filed.index] for filed in misfiled]
            values += map(document.quoted, step.unsaved_proofs)
            if values:
                arriving[str(number)] = values
        # From the end, so that each index is still right when its turn comes.
        for filed in sorted(leaving, key=lambda filed: filed.index, reverse=True):
            del lists[filed.under][filed.index]
        for under, values in arriving.items():
            if lists.get(under) is None:
                by_number[document.quoted(under)] = lists[under] = []
            lists[under] += values
        for under in [under for under, values in by_number.items() if not values]:
            del by_number[under]
        if by_number:
            front["proofs"] = by_number
        else:
            front.pop("proofs", None)


def new_plan(notebook: NotebookFolder, plan_id: str, title: str) -> PlanFile:
    """A plan that has no steps, and is not saved yet."""
    slug, now = _slug_of(title), iso_time(notebook.context.clock())
    front = YamlDocument(f'id: "{plan_id}"', plan_id)
    front.data.update(front.quoted({"slug": slug, "title": title, "createdAt": now}))
    text = f"---\n{front.text()}---\n\n# {title}\n\n## Steps\n\n{_NO_STEPS}\n"
    return PlanFile(notebook, f"{plan_id}-{slug}.md", text)
