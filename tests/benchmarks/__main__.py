import argparse
import os
import tempfile
from importlib import import_module
from pathlib import Path

SECTIONS = [
    "continuation",
    "history",
    "upkeep",
    "notebook",
    "proof",
    "work",
    "board",
    "chain",
    "proxy",
    "hook",
    "journal",
    "memory",
    "postgresql",
]

parser = argparse.ArgumentParser("tests/benchmarks/run")
parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(SECTIONS)} (default: all)")
parser.add_argument("--dir", help="a folder on the disk to measure (default: the temporary one)")
options = parser.parse_args()
for name in [name for name in os.environ if name.startswith("LIFELOOP_")]:
    del os.environ[name]
for section in options.sections or SECTIONS:
    with tempfile.TemporaryDirectory(dir=options.dir) as scratch:
        os.environ["HOME"] = os.environ["XDG_STATE_HOME"] = scratch
        os.mkdir(f"{scratch}/.git")
        os.chdir(scratch)
        print(f"\n## {section}\n\n| Measure | Lifeloop | Beside | Ratio |\n|---|---|---|---|")
        import_module(f"benchmarks.{section}").run(Path(scratch))
