"""Adding, updating and listing requirements: what the user asked for, in the user's words.

They stand in the ledger of `focus.md`. When that is full, the oldest are evicted to the archive,
where they still hold.

A project's requirements are kept in its main checkout, so every worktree sees them and none takes
them along when it is removed. A worktree's own ledger is read too: git may have put a copy there,
and release 0.1.0 wrote there.
"""

import hashlib
import os
from collections import Counter
from contextlib import suppress

from msgspec.structs import replace

from lifeloop.core.binding import Named
from lifeloop.core.context import Context
from lifeloop.core.paging import page_of
from lifeloop.formats.javascript import WHITESPACE
from lifeloop.formats.session_ids import native_id
from lifeloop.notebook.files.archive_md import ArchiveFile, only_archived, read_archive
from lifeloop.notebook.files.bindings_json import NOTEBOOK_FILE, NotebookOwnFile
from lifeloop.notebook.files.focus_md import FocusFile
from lifeloop.notebook.files.folder import NotebookFolder
from lifeloop.notebook.files.ledger import NO_SESSION, TRUNCATED, RequirementLine, texts_in
from lifeloop.notebook.handlers.sessions import latest_turn
from lifeloop.project.git_layout import is_shared, shared_git_dir, work_tree_of
from lifeloop.project.locate import NOTEBOOKS, Project
from lifeloop.storage.files import read_text
from lifeloop_protocol import errors
from lifeloop_protocol.errors import NotFound, check_limit, printable
from lifeloop_protocol.notebook import focus as wire
from lifeloop_protocol.notebook.common import MAX_FILE_BYTES

_ID_PREFIX = "REQ-"
_MAX_ID_DIGITS = 9
_MAX_REQUIREMENT_NUMBER = 10**_MAX_ID_DIGITS - 1
# In the git folder, which no clone or pull brings: a digest of each requirement added here.
_ADDED_HERE = "lifeloop-requirements"
_committed_lines = Named("lifeloop.project.git.committed_lines")


def add_requirement(context: Context, request: wire.AddRequirement) -> wire.Requirement:
    """Add a requirement. Sending the same id and words again is a retry, and adds nothing."""
    if not request.text.strip(WHITESPACE):
        raise errors.InvalidParams("text must not be blank", field="text")
    # It must fit in the ledger whatever id, status and turn it comes to have.
    longest = RequirementLine(
        f"{_ID_PREFIX}{_MAX_REQUIREMENT_NUMBER}", "confirmed", request.text, turn=10**9
    )
    check_limit("max_ledger_bytes", _line_bytes(longest), wire.MAX_LEDGER_BYTES, "The requirement")
    notebook = NotebookFolder(context, request)
    if request.source and request.source.turn is None:
        turn = latest_turn(notebook, request.source.session_id)
        request = replace(request, source=replace(request.source, turn=turn))
    notebook, highest_elsewhere = _keeper_of(notebook, request.requirement_id)
    with notebook.locked():
        requirements = _Requirements(notebook, request.requirement_id)
        line = requirements.find() or requirements.add(request, highest_elsewhere)
        if line.text != request.text:
            reason = f"{line.requirement_id} has other words, and requirements are never reworded"
            raise errors.AlreadyExists(reason, field="requirement_id")
        line.status = request.status or line.status
        added = requirements.save(line)
    if top := work_tree_of(notebook.project.checkout):
        # A sandbox may guard the git folder. Git's log of the commits made here then has to do.
        with suppress(OSError), open(f"{shared_git_dir(top)}/{_ADDED_HERE}", "ab") as note:
            note.write(f"{_digest(line.text)}\n".encode())
    return added


def update_requirement(context: Context, request: wire.UpdateRequirement) -> wire.Requirement:
    notebook, _ = _keeper_of(NotebookFolder(context, request), request.requirement_id)
    with notebook.locked(must_exist=request.requirement_id):
        requirements = _Requirements(notebook, request.requirement_id)
        line = requirements.find()
        if line is None:
            raise NotFound(f"There is no {request.requirement_id}", field="requirement_id")
        line.status = request.status
        return requirements.save(line)


def list_requirements(context: Context, request: wire.ListRequirements) -> wire.RequirementPage:
    """A page of the ledger and the archive together, in order of id."""
    notebook = NotebookFolder(context, request)
    by_key = {}
    seen: Counter[str] = Counter()  # Two checkouts or a merge may have doubled an id.
    for each in project_requirements(notebook):
        key = f"{_number(each.requirement_id):0{_MAX_ID_DIGITS}}{each.checkout or ''}"
        by_key[f"{key} {seen[key]}" if seen[key] else key] = each
        seen[key] += 1
    keys, cursor = page_of(sorted(by_key), request, str)
    page = [by_key[key] for key in keys]
    return wire.RequirementPage(requirements=page, next_cursor=cursor, warnings=notebook.warnings)


def project_requirements(notebook: NotebookFolder) -> list[wire.Requirement]:
    """The main checkout's requirements, oldest first, then any that only a worktree has."""
    return [each for held in _by_checkout(notebook).values() for each in held]


def _by_checkout(notebook: NotebookFolder) -> dict[Project, list[wire.Requirement]]:
    """Each requirement under the first checkout that has it."""
    held: dict[Project, list[wire.Requirement]] = {}
    known: set[tuple[str, str]] = set()
    for project in notebook.project.every_checkout():
        there = notebook.in_checkout(project)
        new = [each for each in _read_all(there) if (each.requirement_id, each.text) not in known]
        known |= {(each.requirement_id, each.text) for each in new}
        checkout = printable(project.checkout) if project.is_worktree else None
        held[project] = [replace(each, checkout=checkout) for each in new]
        notebook.warnings[:] = dict.fromkeys([*notebook.warnings, *there.warnings])
    return held


def foreign_texts(notebook: NotebookFolder, requirements: list[wire.Requirement]) -> set[str]:
    """The words of those requirements that came with a clone or a pull."""
    main = notebook.project.repository
    top = work_tree_of(main)
    if not (top and is_shared(top)):
        return set()
    own = ""
    with suppress(errors.UnusableFile):
        own = read_text(f"{shared_git_dir(top)}/{_ADDED_HERE}", MAX_FILE_BYTES) or ""
    digests = set(own.split())
    doubted = {each.text for each in requirements if _digest(each.text) not in digests}
    if not doubted:
        return doubted
    # One that was typed into the file is known by its commit, while git remembers making that.
    committed, added, removed = map(texts_in, _committed_lines(main, f"{NOTEBOOKS}/*.md"))
    return (doubted & committed.keys()) - (added - removed).keys()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _keeper_of(notebook: NotebookFolder, requirement_id: str | None) -> tuple[NotebookFolder, int]:
    """The notebook in which to change a requirement, and the highest number in any checkout.

    An id means the caller's own first. The number is 0 if only the main checkout has a notebook.
    """
    project, held = notebook.project, {}
    worktrees = (each for each in project.every_checkout() if each.is_worktree)
    if any(os.path.lexists(notebook.in_checkout(each).folder) for each in worktrees):
        # From a folder opened apart, since its warnings are not the reply's.
        held = _by_checkout(NotebookFolder(notebook.context, notebook.request))
    ids = {where: [each.requirement_id for each in its] for where, its in held.items()}
    holders = (where for where in (project, *ids) if requirement_id in ids.get(where, ()))
    highest = max((_number(each) for its in ids.values() for each in its), default=0)
    return notebook.in_checkout(next(holders, project.main)), highest


def _read_all(notebook: NotebookFolder) -> list[wire.Requirement]:
    """One folder's archive, and then its ledger."""
    own, in_ledger, evicted = NotebookOwnFile(), [], []
    with notebook.tolerating_damage():
        own = NotebookOwnFile.read(notebook)
    with notebook.tolerating_damage():
        in_ledger = FocusFile(notebook).ledger.requirements
    with notebook.tolerating_damage():
        evicted = only_archived(read_archive(notebook), in_ledger)
    # Two branches may each have given out the same id, and git merges both lines.
    firsts: dict[str, RequirementLine] = {}
    for line in evicted + in_ledger:
        if (first := firsts.setdefault(line.requirement_id, line)) is not line:
            notebook.warn("duplicate_id", _shared_id([first, line]), *line.place)
    every = [_as_requirement(line, own, evicted=True) for line in evicted]
    return every + [_as_requirement(line, own, evicted=False) for line in in_ledger]


def _shared_id(twins: list[RequirementLine]) -> str:
    places = " and ".join(f"{name}:{number}" for name, number in (each.place for each in twins))
    return f"{twins[0].requirement_id} is the id of more than one requirement, at {places}"


def _as_requirement(
    line: RequirementLine, own: NotebookOwnFile, *, evicted: bool
) -> wire.Requirement:
    """A line as a reply gives it, with the session id that the caller knows."""
    session_id = own.session_ids.get(line.session_id, line.session_id)
    source = wire.Attribution(session_id=session_id, turn=line.turn)
    return wire.Requirement(
        requirement_id=line.requirement_id,
        status=line.status,
        text=line.text,
        source=None if session_id == NO_SESSION else source,
        evicted=evicted,
    )


class _Requirements:
    """The ledger and its archive, read under the lock in order to change one requirement."""

    def __init__(self, notebook: NotebookFolder, requirement_id: str | None) -> None:
        self._requirement_id = requirement_id
        self._notebook = notebook
        self._own = NotebookOwnFile.read(notebook)
        self._focus = FocusFile(notebook)
        self._ledger = self._focus.ledger
        self._archive = ArchiveFile(notebook, requirement_id)

    def find(self) -> RequirementLine | None:
        """The requirement with that id, if there is one. An id that two share is refused."""
        in_ledger = self._ledger.requirements
        lines = only_archived(self._archive.candidates, in_ledger) + in_ledger
        found = [line for line in lines if line.requirement_id == self._requirement_id]
        if len(found) > 1:
            name, number = found[-1].place
            raise self._notebook.unusable(name, _shared_id(found), number)
        return found[0] if found else None

    def add(self, request: wire.AddRequirement, highest_elsewhere: int) -> RequirementLine:
        """Append an open requirement, under the given id or else the next that was never used."""
        own = self._own
        known = max(own.last_requirement, self._ledger.highest_number, highest_elsewhere)
        highest = self._archive.last_taken(known)
        if request.requirement_id is None:
            what = "The next requirement's number"
            check_limit("max_requirements", highest + 1, _MAX_REQUIREMENT_NUMBER, what)
        requirement_id = request.requirement_id or f"{_ID_PREFIX}{highest + 1:03}"
        own.last_requirement = max(highest, _number(requirement_id))
        line = RequirementLine(requirement_id, "open", request.text)
        if source := request.source:
            line.session_id = native_id(source.session_id)
            line.turn = source.turn or 0
            if line.session_id != source.session_id:
                own.session_ids[line.session_id] = source.session_id
        self._ledger.append(line)
        return line

    def save(self, changed: RequirementLine) -> wire.Requirement:
        """Write the files, and give `changed` as it now stands."""
        self._evict_to_fit()
        texts = self._own.texts(self._notebook, NOTEBOOK_FILE) | self._archive.texts()
        self._notebook.save(texts | self._focus.texts())  # Last, so a crash loses no evicted line.
        evicted = changed not in self._ledger.requirements
        requirement = _as_requirement(changed, self._own, evicted=evicted)
        return replace(requirement, warnings=self._notebook.warnings)

    def _evict_to_fit(self) -> None:
        """Move the oldest requirements to the archive until the rest fit. The newest stays."""
        ledger = self._ledger
        size = sum(map(_line_bytes, ledger.requirements)) - 1  # The last line's end is not counted.
        for oldest in ledger.requirements[:-1]:
            if size <= wire.MAX_LEDGER_BYTES:
                break
            size -= _line_bytes(oldest)
            ledger.lines.remove(oldest)
            self._archive.appended.append(oldest)
            if TRUNCATED not in ledger.lines:
                ledger.lines.insert(0, TRUNCATED)


def _line_bytes(line: RequirementLine) -> int:
    return len(f"{line}\n".encode())


def _number(requirement_id: str) -> int:
    return int(requirement_id.removeprefix(_ID_PREFIX))
