"""Records this version's surface, its examples, and small stores with the answers that they give.

docs/project/extending.md says how to run it.
"""

import json
import os
import shutil
import sys
from contextlib import chdir, contextmanager
from pathlib import Path
from unittest.mock import patch

from examples.test_docs import BLOCK
from lifeloop.version import __version__
from released import record_adapters, record_first, record_later
from released.surface import surface
from support.needs import REPOSITORY

HERE = Path(__file__).resolve().parent
# Stores keep the paths that they were given, so these are the same on every machine.
SCRATCH = Path("/tmp/lifeloop-release")


@contextmanager
def in_scratch_project():
    """Works in an empty project, and gives its default state folder."""
    (SCRATCH / "project/.git").mkdir(parents=True)
    variables = {"HOME": str(SCRATCH), "XDG_STATE_HOME": str(SCRATCH)}
    try:
        with chdir(SCRATCH / "project"), patch.dict(os.environ, variables):
            yield SCRATCH / "lifeloop"
    finally:
        shutil.rmtree(SCRATCH)


def record_surface(folder):
    shutil.copy(REPOSITORY / "protocol/openrpc.json", folder)
    lines = (f"{json.dumps(name)}: {json.dumps(members)}" for name, members in surface().items())
    (folder / "surface.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    for page in (REPOSITORY / "README.md", REPOSITORY / "docs/start/tutorial.md"):
        blocks = (found[0] + "\n" for found in BLOCK.finditer(page.read_text()))
        (HERE / "examples" / f"{__version__}-{page.name}").write_text("\n".join(blocks))


if __name__ == "__main__":
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    folder = HERE / __version__
    (folder / "later").mkdir(parents=True)
    record_surface(folder)
    with in_scratch_project():
        record_first.record_state(folder)
        record_first.record_postgresql(folder)
    with in_scratch_project() as state:
        record_later.record(folder / "later", state)
    with in_scratch_project() as state:
        record_adapters.record(folder / "adapters", state)
