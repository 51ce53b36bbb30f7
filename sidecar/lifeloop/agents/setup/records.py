"""The record that `setup` leaves for a host and a project, or the user: a few lines of `sh`."""

import json
import os
import shlex
from contextlib import suppress

from lifeloop.hosts.command_lines import MACHINE_FOLDER
from lifeloop.project.git_layout import in_main_checkout, is_work_tree, upward
from lifeloop.project.locate import Project
from lifeloop.project.registry import signs_at
from lifeloop.storage.files import read_text
from lifeloop.system.launchers import Installation
from lifeloop.system.paths import expanduser, normpath, realpath
from lifeloop_protocol.errors import UnusableFile
from lifeloop_protocol.limits import MIB

_SIGNS_LINE = "# Known by: "
STATE_LINE = 'set -- "$@" --state-dir '


def machine_folder() -> str:
    return realpath(expanduser(MACHINE_FOLDER))


def record_path(host: str, repository: str | None) -> str:
    drive, rest = os.path.splitdrive(repository or "")
    folder = f"projects/{drive.replace(':', '')}{rest}" if repository else "user"
    return normpath(f"{machine_folder()}/{folder}/{host}.sh")


def record_in_force(host: str, start_folder: str) -> str:
    """The text of the nearest record within the repository, or else the user's, or nothing."""
    start = realpath(start_folder)
    top = next(filter(is_work_tree, upward(start)), start)
    places = [in_main_checkout(folder) for folder in upward(start) if len(folder) >= len(top)]
    for place in [*places, None]:
        with suppress(OSError), open(record_path(host, place), encoding="utf-8-sig") as record:
            return record.read()
    return ""


def state_dir_in(record: str) -> str | None:
    with suppress(ValueError, IndexError):
        return shlex.split(record.partition(STATE_LINE)[2])[0]
    return None


def state_dirs_of(project: Project) -> list[str]:
    """The state folders that the project's hooks use: by its own records, or else the user's."""
    own = _records_in(os.path.dirname(record_path("any", project.repository)))
    records = own or _records_before_a_move(project) or _records_in(f"{machine_folder()}/user")
    return list(dict.fromkeys(filter(None, map(state_dir_in, records))))


def _records_before_a_move(project: Project) -> list[str]:
    """The texts of the records that were left for the project at a path that it no longer has."""
    top, found = f"{machine_folder()}/projects", []
    signs = signs_at(project.repository).signs if os.path.isdir(top) else set()
    for folder, _, _ in os.walk(top) if signs else ():
        for record in _records_in(folder):
            with suppress(ValueError, TypeError):
                path, *noted = json.loads(record.partition(_SIGNS_LINE)[2].partition("\n")[0])
                if signs & set(noted) and not signs_at(path).signs & set(noted):
                    found.append(record)
    return found


def signs_line(project: Project) -> str:
    signs = sorted(signs_at(project.repository).signs)
    return f"{_SIGNS_LINE}{json.dumps([project.repository, *signs])}\n"


def _records_in(folder: str) -> list[str]:
    texts = []
    with suppress(OSError):
        for name in sorted(os.listdir(folder)):
            with suppress(UnusableFile):
                texts.append(name.endswith(".sh") and read_text(f"{folder}/{name}", MIB))
    return [text for text in texts if text]


def installation_in(record: str) -> Installation | None:
    with suppress(ValueError):
        match shlex.split(record.rstrip().rpartition("\n")[2]):
            case ["[", "-x", sign, "]", "&&", "exec", interpreter, *_]:
                return Installation(interpreter, sign)
    return None
