"""What only this machine knows: which interpreter has Lifeloop, and which state folder to use.

The committed commands run a launcher, a script under the home folder. It follows the record that
`setup` left for the host and the project, or else the one for the host and the user.
"""

import json
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from glob import escape, iglob

import msgspec

from lifeloop.agents.setup import records
from lifeloop.agents.setup.edits import EditedFile, EmptyPlaces
from lifeloop.hosts.catalog import HOSTS, setup_of
from lifeloop.hosts.command_lines import MACHINE_FOLDER
from lifeloop.project.locate import Project
from lifeloop.system.launchers import (
    CMD_LAUNCHER,
    HEADING,
    Installation,
    launcher_texts,
    relay_line,
    sign_of_installation,
)
from lifeloop.system.paths import realpath, spelled
from lifeloop_protocol.errors import LifeloopError

_EMPTY_LINE = "# Empty before: "


def recorded_empty_places(record: EditedFile) -> EmptyPlaces:
    with suppress(ValueError):
        line = record.old.partition(_EMPTY_LINE)[2].partition("\n")[0]
        return msgspec.convert(json.loads(line), EmptyPlaces)
    return {}


def remember(
    record: EditedFile, project: Project | None, state_dir: str, empty_places: EmptyPlaces
) -> list[EditedFile]:
    """The record and the launchers, as they should be."""
    record.new = f"# {HEADING}{records.signs_line(project) if project else ''}"
    if empty_places:
        record.new += f"{_EMPTY_LINE}{json.dumps(empty_places)}\n"
    record.new += f"{records.STATE_LINE}{shlex.quote(state_dir)}\n"
    record.new += relay_line() + _this_installation().as_sh()
    return [record, *_launchers(record)]


def forget(record: EditedFile) -> list[EditedFile]:
    """The record, emptied, and the launchers too if that was their last."""
    record.new = ""
    launchers = _launchers(record)
    is_last = record.old and not _other_records(record)
    for launcher in launchers:
        launcher.new = "" if is_last else launcher.old
    return [record, *launchers]


def _launchers(record: EditedFile) -> list[EditedFile]:
    start_variables = {
        host: variable
        for host in sorted(HOSTS)
        if (variable := setup_of(host).start_folder_variable)
    }
    launchers = []
    texts = launcher_texts(MACHINE_FOLDER, start_variables, _installations(record))
    for name, text in texts.items():
        launcher = EditedFile.open(realpath(f"{records.machine_folder()}/{name}"))
        launcher.new = text
        if name == CMD_LAUNCHER:
            launcher.line_end = "\r\n"
        launchers.append(launcher)
    return launchers


def _this_installation() -> Installation:
    return Installation(sys.executable, sign_of_installation())


def _installations(record: EditedFile) -> Iterator[Installation]:
    """This one, and then those of the other records."""
    yield _this_installation()
    for path in _other_records(record):
        with suppress(LifeloopError):
            if installation := records.installation_in(EditedFile.open(path).old):
                yield installation


def _other_records(record: EditedFile) -> list[str]:
    pattern = f"{escape(records.machine_folder())}/*/**/*.sh"
    paths = map(spelled, iglob(pattern, recursive=True, include_hidden=True))
    return sorted(path for path in paths if path != record.path)
