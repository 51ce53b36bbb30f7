"""The `lifeloop-conformance` command. It passes only if something ran and nothing failed."""

import argparse
import os
import shlex
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lifeloop_conformance.fixtures import DOOR_NAMES, SHIPPED, load_suites
from lifeloop_conformance.replay import replay
from lifeloop_conformance.reports import Run, Verdict, as_junit, as_text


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
    add(
        "--match",
        default="",
        metavar="TEXT",
        help="only cases whose suite/name holds this, or one line of --list",
    )
    add("--fixtures", type=Path, default=SHIPPED, metavar="DIR", help="replay these instead")
    add("--timeout-s", type=float, default=30, metavar="N", help="for each call (default: 30)")
    add("--list", action="store_true", help="name the chosen cases and their doors, and run none")
    add("--junit", type=Path, metavar="FILE", help="also write the results as JUnit XML")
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


def _chosen(options: argparse.Namespace) -> list[Run]:
    doors = options.door or (["cli"] if options.specified else DOOR_NAMES)
    return [
        run
        for suite_name, suite in load_suites(options.fixtures)
        if suite.origin == "specified" or not options.specified
        for case in suite.cases
        for door in case.doors
        if case.steps and door in doors
        if options.match in (run := Run(suite_name, suite.origin, case, door)).name
        or str(run).endswith(options.match)
    ]


def _judge_all(runs: list[Run], command: list[str], timeout_s: float) -> list[Verdict]:
    """Replay several at a time, and print each verdict in order."""

    def judge(run: Run) -> Verdict:
        started = time.monotonic()
        failure = replay(run.case, run.origin, run.door, command, timeout_s)
        return Verdict(run, failure, time.monotonic() - started)

    verdicts = []
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
    try:
        for verdict in pool.map(judge, runs):
            print(as_text(verdict), flush=True)
            verdicts.append(verdict)
    finally:
        pool.shutdown(cancel_futures=True)
    return verdicts


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    try:
        runs = _chosen(options)
        command = [] if options.list else _locate(options.command)
        if options.junit and not options.list:
            # Now, so that a bad path costs no run, and a run that is stopped leaves no old report.
            options.junit.parent.mkdir(parents=True, exist_ok=True)
            options.junit.write_bytes(b"")
    except (ValueError, OSError) as error:
        parser.error(str(error))
    try:
        if options.list:
            print("\n".join(map(str, runs)) or "No case matches.", flush=True)
            return 0 if runs else 1
        verdicts = _judge_all(runs, command, options.timeout_s)
    except (KeyboardInterrupt, BrokenPipeError):
        return 130
    if options.junit:
        options.junit.write_bytes(as_junit(verdicts))
    failed = sum(verdict.failure is not None for verdict in verdicts)
    print(f"{len(runs) - failed} passed, {failed} failed" if runs else "No case ran: that fails.")
    return 0 if runs and not failed else 1
