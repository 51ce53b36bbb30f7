"""Keeps a host's personal settings out of git, since the host will add the user's own to them."""

from lifeloop.agents.setup.edits import EditedFile
from lifeloop.project.locate import Project
from lifeloop.system.paths import realpath, relpath


def keep_out_of_git(project: Project, files: list[EditedFile]) -> EditedFile:
    """The repository's own list of ignored files. Each is on it for as long as it exists."""
    exclude = EditedFile.open(realpath(f"{project.checkout}/.git/info/exclude"))
    for file in files:
        entry = f"# Added by `lifeloop setup`.\n/{relpath(file.path, project.checkout)}\n"
        if not file.new:
            exclude.new = exclude.new.replace(entry, "")
        elif not file.old and entry not in exclude.new:
            exclude.new = entry + exclude.new
    return exclude
