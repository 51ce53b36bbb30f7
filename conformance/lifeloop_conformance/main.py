"""The `lifeloop-conformance` command. It passes only if something ran and nothing failed."""

import argparse
import json
import os
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from lifeloop_conformance.fixtures import DOOR_NAMES, SHIPPED, Case, DoorName, load_suites
from lifeloop_conformance.replay import Failure, replay

MAX_SHOWN_CHARS = 2000


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "lifeloop-conformance",
        description="Replay the Lifeloop fixtures against an implementation's command line.",
        epilog="examples:\n  lifeloop-conformance -- lifeloop\n"
        "  lifeloop-conformance --specified -- ./target/release/lifeloop\n"
        "  lifeloop-conformance --door lines --match ttl -- python -m lifeloop",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("command", nargs="*", default=["lifeloop"], help="what to test (default: lifeloop)")
    add(
        "--specified",
        action="store_true",
        help="only the continuation specification's cases, and over the CLI unless --door is given",
    )
    add("--door", action="append", choices=DOOR_NAMES, help="repeatable (default: all three)")
    add("--match", default="", metavar="TEXT", help="only cases whose suite/name holds this")
    add("--fixtures", type=Path, default=SHIPPED, metavar="DIR", help="replay these instead")
    add("--timeout-s", type=float, default=30, metavar="N", help="for each call (default: 30)")
    return parser


def _locate(command: list[str]) -> list[str]:
    """Cases run in scratch folders, so whatever the command names here needs its full path."""
    if len(command) == 1 and not shutil.which(command[0]):
        # Where a backslash parts the names in a path, it escapes nothing.
        command = shlex.split(command[0].replace(os.sep, "/")) or command
    program = shutil.which(command[0])
    if program is None:
        raise ValueError(f"cannot find the program {command[0]!r}")
    words = [os.path.abspath(word) if os.path.isfile(word) else word for word in command[1:]]
    return [os.path.abspath(program), *words]


def _show(value: Any) -> str:
    text = json.dumps(value)
    return text if len(text) <= MAX_SHOWN_CHARS else f"{text[:MAX_SHOWN_CHARS]}... ({len(text)})"


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    doors = options.door or (["cli"] if options.specified else DOOR_NAMES)
    try:
        command = _locate(options.command)
        runs: list[tuple[str, Case, DoorName]] = [
            (name, case, door)
            for suite_name, suite in load_suites(options.fixtures)
            if suite.origin == "specified" or not options.specified
            for case in suite.cases
            if options.match in (name := f"{suite_name}/{case.name}") and case.steps
            for door in case.doors
            if door in doors
        ]
    except ValueError as error:
        parser.error(str(error))

    def judge(run: tuple[str, Case, DoorName]) -> Failure | None:
        return replay(run[1], run[2], command, options.timeout_s)

    failed = 0
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
    try:
        for (name, _, door), failure in zip(runs, pool.map(judge, runs), strict=True):
            print(f"{'FAIL' if failure else 'ok  '} {name} [{door}]", flush=True)
            if failure:
                failed += 1
                print(f"     at {failure.step}")
                print(f"     expected: {_show(failure.expected)}")
                print(f"     actual:   {_show(failure.actual)}")
    except (KeyboardInterrupt, BrokenPipeError):
        return 130
    finally:
        pool.shutdown(cancel_futures=True)
    print(f"{len(runs) - failed} passed, {failed} failed" if runs else "No case ran: that fails.")
    return 0 if runs and not failed else 1
