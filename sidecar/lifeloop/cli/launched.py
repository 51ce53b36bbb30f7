"""What a launcher runs where its own language cannot find the record: `lifeloop`, as recorded.

The arguments begin `hook --host NAME` or `mcp --host NAME`. Launchers name this module, so it
keeps its name in every release.
"""

import os
import sys

from lifeloop.agents.setup.records import installation_in, record_in_force, state_dir_in
from lifeloop.cli.main import main
from lifeloop.hosts.catalog import HOSTS, setup_of


def _run_as_recorded() -> int:
    host = "".join(sys.argv[3:4])
    if host not in HOSTS:
        return main()
    variable = setup_of(host).start_folder_variable
    record = record_in_force(host, (variable and os.environ.get(variable)) or ".")
    if state_dir := state_dir_in(record):
        sys.argv += ["--state-dir", state_dir]
    recorded = installation_in(record)
    if recorded and recorded.interpreter != sys.executable and os.path.exists(recorded.sign):
        import subprocess  # noqa: TID251

        command = [recorded.interpreter, "-P", "-m", "lifeloop", *sys.argv[1:]]
        return subprocess.call(command, stdin=sys.stdin, stdout=sys.stdout, stderr=sys.stderr)
    return main()


if __name__ == "__main__":
    raise SystemExit(_run_as_recorded())
