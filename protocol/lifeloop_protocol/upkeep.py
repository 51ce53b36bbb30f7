"""Checking, backing up and restoring what the families store."""

from typing import Annotated, Literal

from lifeloop_protocol.errors import (
    AlreadyExists,
    InvalidArchive,
    InvalidIdentifier,
    MissingExtra,
    NotFound,
    UnusableFile,
    WrongAuthority,
)
from lifeloop_protocol.identifiers import check_identifiers
from lifeloop_protocol.method import Diagnostic, Method, Params, Path, Project, Result, doc

__all__ = [
    "ADOPT",
    "CHECK",
    "EXPORT",
    "IMPORT",
    "REPAIR",
    "Adopt",
    "Adopted",
    "Check",
    "CheckReport",
    "Export",
    "Exported",
    "Import",
    "Imported",
    "Loss",
    "Problem",
    "Repair",
    "Repaired",
]

MAX_PROBLEMS_LISTED = 1000


class Check(Params, frozen=True, kw_only=True):
    """Read every store and name what is damaged. Changes nothing; the CLI exits 1 on damage."""

    project: Project = None


class Export(Params, frozen=True, kw_only=True):
    """Back up the state folder, or chosen threads, to a tar file. Sidecars may keep running."""

    path: Annotated[Path, doc("The file to write.")]
    threads: Annotated[tuple[str, ...], doc("Export these continuation threads alone.")] = ()
    overwrite: Annotated[bool, doc("Replace the file if it exists.")] = False

    def __post_init__(self) -> None:
        for thread in self.threads:
            check_identifiers(threads=thread)


class Import(Params, frozen=True, kw_only=True):
    """Restore an export. All of it is verified before anything is written.

    To read your coding agents' past sessions, use `lifeloop journal import`.
    """

    path: Annotated[Path, doc("The file to read.")]
    on_conflict: Annotated[
        Literal["refuse", "skip", "overwrite"],
        doc("What to do when something different is already stored under a name."),
    ] = "refuse"


class Problem(Result, frozen=True, kw_only=True):
    """One piece of damage, and its cure."""

    family: Annotated[str, doc("Whose store it is in, such as continuation or work.")]
    where: Annotated[str, doc("The file, database or record that is damaged.")]
    problem: Annotated[str, doc("What is wrong there, in words for a person.")]
    next_step: Annotated[str, doc("What to do about it.")]


class _Problems(Result, frozen=True, kw_only=True, omit_defaults=True):
    ok: Annotated[bool, doc("False if there are problems. The CLI then exits 1.")]
    problem_count: Annotated[int, doc("How many problems were found, listed or not.")]
    problems: Annotated[list[Problem], doc(f"The first {MAX_PROBLEMS_LISTED} of problem_count.")]
    warnings: Annotated[
        list[Diagnostic], doc("Any other state folder that is in use, and was left out.")
    ] = []


class CheckReport(_Problems, frozen=True, kw_only=True):
    """What reading every store found."""

    checked: Annotated[dict[str, int], doc("How many sound things each family holds.")]


class Exported(_Problems, frozen=True, kw_only=True):
    """A backup that is on disk. What is damaged is left out, and named in problems."""

    path: Annotated[str, doc("The archive's absolute path.")]
    exported: Annotated[dict[str, int], doc("How many things each family gave.")]


class Imported(Result, frozen=True, kw_only=True, omit_defaults=True):
    """What became of the things in an archive."""

    imported: Annotated[int, doc("How many things were written.")]
    unchanged: Annotated[int, doc("How many were already stored, just as in the archive.")]
    skipped: Annotated[int, doc("How many were conflicts in which the stored one was kept.")]
    kept_aside: Annotated[
        tuple[str, ...] | None, doc("Where each damaged database that was overwritten is kept.")
    ] = None
    moved: Annotated[
        dict[str, str] | None,
        doc("By its path in the archive, each project that is elsewhere here."),
    ] = None


class Adopt(Params, frozen=True, kw_only=True):
    """Give this project the journal and goals that are filed under another path.

    A move is followed without this, if Lifeloop has seen the project at its old path.
    """

    path: Annotated[Path, doc("The path that the project had.")]
    project: Project = None


class Adopted(Result, frozen=True, kw_only=True):
    """What was refiled."""

    path: Annotated[str, doc("The old path, under which nothing is filed any more.")]
    project: Annotated[str, doc("The project's path.")]


class Repair(Params, frozen=True, kw_only=True):
    """Set aside what is damaged in the state folder, and keep all that is sound.

    Only a row or an entry that cannot be read is left out, unless the backup holds it.
    """

    path: Annotated[Path | None, doc("An export from which to fill the gaps.")] = None


class Loss(Result, frozen=True, kw_only=True):
    """Things of one kind that are gone."""

    family: Annotated[str, doc("Whose store they were in.")]
    kind: Annotated[str, doc("What they were, such as todos, turns, entries or writes.")]
    count: Annotated[
        int | None, doc("How many; null if too little of the store could be read to count them.")
    ]
    kept: Annotated[int | None, doc("How many of that kind a rebuilt database still holds.")] = None
    names: Annotated[
        list[str], doc(f"The first {MAX_PROBLEMS_LISTED} of them, by their goal, session or id.")
    ] = []


class Repaired(Result, frozen=True, kw_only=True):
    """What a repair found and did. All is empty if there was nothing for it to mend."""

    problem_count: Annotated[int, doc("How many problems were mended, listed or not.")]
    problems: Annotated[list[Problem], doc(f"The first {MAX_PROBLEMS_LISTED} of problem_count.")]
    kept_aside: Annotated[list[str], doc("Where the damaged files are now.")]
    imported: Annotated[int, doc("How many of the backup's things filled a gap.")]
    lost: Annotated[list[Loss], doc("What neither the store nor the backup could give.")] = []
    text: Annotated[str, doc("All this, laid out for a reader.")] = ""


REPAIR = Method(
    "repair",
    Repair,
    Repaired,
    "write",
    (NotFound, InvalidArchive, WrongAuthority, MissingExtra, UnusableFile),
    "--path backup.tar",
)
ADOPT = Method("adopt", Adopt, Adopted, "write", (NotFound, UnusableFile), "~/old/tides")
CHECK = Method("check", Check, CheckReport, "read", (NotFound, MissingExtra))
EXPORT = Method(
    "export",
    Export,
    Exported,
    "write",
    (InvalidIdentifier, NotFound, AlreadyExists, MissingExtra),
    "--path backup.tar",
)
IMPORT = Method(
    "import",
    Import,
    Imported,
    "write",
    (NotFound, InvalidArchive, AlreadyExists, WrongAuthority, MissingExtra, UnusableFile),
    "--path backup.tar --on-conflict skip",
)
