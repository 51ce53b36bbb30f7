"""The README's one-line trial, run on a copy of the project, and an install from a git URL."""

import os
import re
import shutil
import subprocess

from support.needs import REPOSITORY, program

# Taken before the scratch HOME is set, so that pip finds its index and its cache.
REAL_ENVIRONMENT = dict(os.environ)


def shell(command, folder):
    return subprocess.check_output(command, shell=True, cwd=folder, env=REAL_ENVIRONMENT, text=True)


def test_it_runs_from_a_wheel_and_from_a_git_url(tmp_path):
    program("git")
    copy, ignored = tmp_path / "copy", shutil.ignore_patterns(".*", "tests", "__pycache__")
    shutil.copytree(REPOSITORY, copy, ignore=ignored)
    shell("git init -q && git add . && git -c user.name=t -c user.email=t commit -qm t", copy)
    one_line = re.search(r"```sh\n(.*survive.py)\n", (copy / "README.md").read_text())[1]
    assert shell(one_line, copy).endswith("a new sidecar reads: half a thought\n")

    programs = copy / ".venv/bin"
    shell(f"{programs}/pip install -q --force-reinstall --no-deps git+file://{copy}", tmp_path)
    for package in ("sidecar", "protocol", "conformance"):
        shutil.rmtree(copy / package)
    conformance = [
        programs / "lifeloop-conformance",
        "--match",
        "wire/round",
        programs / "lifeloop",
    ]
    assert subprocess.check_output(conformance).endswith(b"3 passed, 0 failed\n")
