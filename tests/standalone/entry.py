"""The standalone `lifeloop` program, which also stands in for the interpreter that it lacks.

Lifeloop starts itself as `sys.executable -P -m MODULE`, in its clients and launchers and in
`verify`. Here `sys.executable` is this program, so it takes those arguments too.
"""

import os
import runpy
import sys


def restore_environment():
    """Undo what PyInstaller set, or git and the user's commands would load our libraries."""
    for name in [name for name in os.environ if name.startswith("_PYI_")]:
        del os.environ[name]
    if sys.platform == "linux":
        os.environ.pop("LD_LIBRARY_PATH", None)
        if "LD_LIBRARY_PATH_ORIG" in os.environ:
            os.environ["LD_LIBRARY_PATH"] = os.environ.pop("LD_LIBRARY_PATH_ORIG")


restore_environment()
match sys.argv[1:]:
    case ["-I", "-S", "-c", program]:  # On Windows, how `run` leaves a reader for a late child.
        exec(program)
    case ["-P", "-m", module, *_] if module.partition(".")[0] == "lifeloop":
        del sys.argv[1:4]
        runpy.run_module(module, run_name="__main__")
    case _:
        runpy.run_module("lifeloop", run_name="__main__")
