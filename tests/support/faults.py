"""Real faults: strace makes system calls fail, and small disks are mounted for the occasion."""

import os
import subprocess
from contextlib import contextmanager

import pytest

from support.needs import linux, program

RENAME = "rename,renameat,renameat2"


def strace(*options, output=os.devnull):
    # -D leaves the traced program as the caller's own child, to be waited for and killed.
    return [program("strace"), "-D", "-f", "-qq", "-o", str(output), *options]


def injecting(calls, fault):
    return strace("-e", f"trace={calls}", "-e", f"inject={calls}:{fault}")


def run(*command):
    subprocess.run([program(command[0]), *map(str, command[1:])], check=True, capture_output=True)


@contextmanager
def mounted(folder, *arguments):
    linux()
    folder.mkdir()
    attempt = subprocess.run(["mount", *map(str, arguments), folder], capture_output=True)
    if attempt.returncode:
        pytest.skip(f"this machine allows no such mount: {attempt.stderr.decode().strip()}")
    try:
        yield folder
    finally:
        run("umount", "--lazy", folder)


def disk_image(path, mkfs):
    with path.open("wb") as image:
        image.truncate(32 * 2**20)
    run(mkfs, path)
    return path
