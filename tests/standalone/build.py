"""Builds Lifeloop as a folder that needs no Python, for this platform, and tests it.

The program is `dist/lifeloop/lifeloop`. It is tested where it has been moved to, with no Python on
the PATH. Building needs Python 3.11 or newer, git and npm, and downloads PyInstaller.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent
REPOSITORY = HERE.parents[1]
# These load their own modules by name, or have data files, which PyInstaller cannot see.
WHOLE_PACKAGES = ("lifeloop", "lifeloop_protocol", "textual", "tree_sitter_bash")
STEP_TIMEOUT_S = 1800


def run(*command, **options):
    if subprocess.run(command, timeout=STEP_TIMEOUT_S, **options).returncode:
        raise SystemExit(f"This failed: {' '.join(map(str, command))}")


def pip_install(python, *packages):
    run(python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *packages)


def install(scratch, extras):
    """The Python of a new environment, which has PyInstaller and what the folder should hold."""
    venv.create(scratch / "venv", with_pip=True)
    python = scratch / "venv" / ("Scripts" if os.name == "nt" else "bin") / "python"
    pip_install(python, f"{REPOSITORY}[{extras}]" if extras else REPOSITORY, "pyinstaller>=6.10")
    return python


def freeze(python, scratch):
    collect = [f"--collect-all={package}" for package in WHOLE_PACKAGES]
    flags = ["--name=lifeloop", "--onedir", "--log-level=ERROR", *collect]
    run(python, "-m", "PyInstaller", *flags, HERE / "entry.py", cwd=scratch)
    return scratch / "dist/lifeloop"


def test(python, folder, extras):
    pip_install(python, "pytest", "pytest-timeout")  # Only now, so that neither is collected.
    variables = {"STANDALONE_FOLDER": str(folder), "STANDALONE_EXTRAS": extras}
    # Without the project's conftest, whose fixtures need far more to be installed.
    flags = ["--noconftest", "-p", "no:cacheprovider", "--verbose"]
    run(python, "-m", "pytest", *flags, HERE / "checks.py", env=os.environ | variables)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--extras",
        default="mcp",
        metavar="NAMES",
        help="any of mcp, postgres and proxy, with commas; '' for none (default: mcp)",
    )
    extras = parser.parse_args().extras
    if unknown := set(extras.split(",")) - {"", "mcp", "postgres", "proxy"}:
        parser.error(f"there is no extra {', '.join(sorted(unknown))}")
    target = REPOSITORY / "dist/lifeloop"
    with tempfile.TemporaryDirectory(prefix="lifeloop-standalone-") as name:
        scratch = Path(name).resolve()
        python = install(scratch, extras)
        folder = freeze(python, scratch).rename(scratch / "an editor's folder")
        test(python, folder, extras)
        # Only now, so that a folder in this place has passed.
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(folder, target, symlinks=True)
    print(f"Built and tested: {target}")


if __name__ == "__main__":
    main()
