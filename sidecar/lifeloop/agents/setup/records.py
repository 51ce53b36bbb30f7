"""The record that `setup` leaves for a host and a project, or the user: a few lines of `sh`."""

import os
import shlex
from contextlib import suppress

from lifeloop.hosts.command_lines import MACHINE_FOLDER
from lifeloop.project.git_layout import in_main_checkout, is_work_tree, upward
from lifeloop.system.launchers import Installation
from lifeloop.system.paths import expanduser, normpath, realpath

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


def installation_in(record: str) -> Installation | None:
    with suppress(ValueError):
        match shlex.split(record.rstrip().rpartition("\n")[2]):
            case ["[", "-x", sign, "]", "&&", "exec", interpreter, *_]:
                return Installation(interpreter, sign)
    return None
