"""`journal.import` of 1 GB of logs, while a hook keeps firing.

The logs are made up, with about as many entries for their size as real sessions have.
"""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.measure import Wire, one_shot, row, show
from support.chats import Chat, Ticking

LOG_BYTES = 10**9
TURNS_PER_SESSION = 10


def write_logs():
    door, chance, size = Ticking(), random.Random(1), 0
    words = [f"{chance.getrandbits(20):x}" for _ in range(20_000)]

    def text(count):
        return " ".join(chance.choices(words, k=count))

    while size < LOG_BYTES:
        chat = Chat(door, has_hooks=False)
        for turn in range(TURNS_PER_SESSION):
            chat.prompt(text(40))
            for _ in range(12):
                chat.call("Read", {"file_path": "a.py"}, "a line of the file\n" * 800)
            for _ in range(2):
                chat.call("Edit", {"file_path": f"{chat.folder}/{turn}.py", "new_string": text(99)})
                chat.shell(f"grep -r {text(3)}", text(150))
            chat.shell(f"pytest tests/test_{turn}.py", text(150))
            chat.reply(text(150))
        size += chat.log.stat().st_size


def seconds_of(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def load_each_line():
    for path in Path.home().glob(".claude/projects/*/*.jsonl"):
        with path.open("rb") as log:
            for line in log:
                json.loads(line)


def run(scratch):
    write_logs()
    event = {"hook_event_name": "UserPromptSubmit", "session_id": "live", "prompt": "Go on"}
    hook = one_shot("hook", "--host", "claude-code", stdin=json.dumps(event).encode())
    idle_s, floor_s = min(seconds_of(hook) for _ in range(5)), seconds_of(load_each_line)
    with Wire() as wire, ThreadPoolExecutor(1) as pool:
        importing, waits = pool.submit(seconds_of, lambda: wire.call("journal.import")), []
        while not importing.done():
            waits.append(seconds_of(hook))
            time.sleep(1)
        again_s = seconds_of(lambda: wire.call("journal.import"))
        for measure, ours_s in {
            "Import 1 GB of logs": importing.result(),
            "Again": again_s,
        }.items():
            beside = f"`json.loads` of each line: {show(floor_s)}"
            row(measure, show(ours_s), beside, f"{ours_s / floor_s:.1f}")
        row("Peak memory", f"{wire.peak_mib():.0f} MiB")
    row(
        "The slowest hook meanwhile",
        show(max(waits)),
        f"alone: {show(idle_s)}",
        f"{max(waits) / idle_s:.1f}",
    )
