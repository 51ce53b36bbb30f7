"""What the brief keeps and what `recall` finds, on data that the repository does not hold.

`LOCOMO` names LoCoMo's `locomo10.json`. `SESSIONS` names a folder of Claude Code logs, and `LABELS`
a JSON file: `{"instructions": [{"session_id", "quote"}], "questions": [{"session_id", "question",
"answers": [...]}]}`. Whatever is not named is left out. The speeds need no data.
"""

import json
import os
import random
import re
import sqlite3
import statistics
from collections import defaultdict
from contextlib import closing
from datetime import datetime
from itertools import accumulate
from pathlib import Path

from benchmarks.measure import Wire, compare, row

HOOKS_BUDGET = 10_000


def record(wire, project, session_id, entries):
    Path(project, ".git").mkdir(parents=True, exist_ok=True)
    ids = []
    for at in range(0, len(entries), 1000):
        params = {"project": str(project), "session_id": session_id}
        ids += wire.call("journal.record", **params, entries=entries[at : at + 1000])["entry_ids"]
    return ids


def share(measure, results):
    row(measure, f"{100 * statistics.mean(results):.1f}% of {len(results)}")


def squeezed(text):
    return "".join(text.split())


def locomo(scratch, samples, name):
    """Each conversation has a state folder of its own."""
    evidence, firsts = [], []
    for number, sample in enumerate(samples):
        project, turn_of, talk = scratch / f"{name} {number}", {}, sample["conversation"]
        with Wire("--state-dir", str(project / "state")) as wire:
            for session in filter(re.compile(r"session_\d+").fullmatch, talk):
                at = datetime.strptime(talk[f"{session}_date_time"], "%I:%M %p on %d %B, %Y")
                texts = (
                    f"{turn['speaker']}: {turn['text']}"
                    + (f" [{turn['blip_caption']}]" if "blip_caption" in turn else "")
                    for turn in talk[session]
                )
                entries = [
                    {"kind": "prompt", "text": text, "at_epoch_s": at.timestamp()} for text in texts
                ]
                ids = record(wire, project, session, entries)
                turn_of |= zip(ids, (turn["dia_id"] for turn in talk[session]), strict=True)
            for asked in sample["qa"]:
                if wanted := set(re.findall(r"D\d+:\d+", " ".join(asked["evidence"]))):
                    recalled = wire.call("recall", project=str(project), words=asked["question"])
                    found = [turn_of[each["entry_id"]] for each in recalled["excerpts"]]
                    sessions = {each.partition(":")[0] for each in wanted}
                    evidence.append(len(wanted.intersection(found)) / len(wanted))
                    firsts.append(any(each.partition(":")[0] in sessions for each in found[:1]))
    share(f"LoCoMo {name}: evidence in ten excerpts", evidence)
    share(f"LoCoMo {name}: the first is from a right session", firsts)


def real_sessions(scratch, folder):
    """By each folder that was worked in, its sessions' entries, as `journal import` reads them."""
    logs, checkouts = scratch / ".claude/projects/all", {}
    logs.mkdir(parents=True)
    for log in Path(folder).glob("*.jsonl"):
        rows = log.read_bytes()
        cwd = re.search(rb'"cwd": ?"([^"]+)"', rows)[1]
        checkout = checkouts.setdefault(cwd, scratch / f"checkout-{len(checkouts)}")
        (checkout / ".git").mkdir(parents=True, exist_ok=True)
        (logs / log.name).write_bytes(rows.replace(cwd, bytes(checkout)))
    projects = defaultdict(lambda: defaultdict(list))
    with Wire("--state-dir", "imported", "--journal-ttl-s", "0") as wire:
        for checkout in checkouts.values():
            wire.call("journal.import", project=str(checkout))
    with closing(sqlite3.connect("imported/journal.db")) as journal:
        for project, session_id, kind, text, at_ms, output, details in journal.execute(
            "SELECT checkout, session_id, kind, text, at_ms + shift_ms, output, details"
            " FROM journal_entries WHERE kind != 'fork' AND NOT is_withdrawn AND NOT is_scripted"
            " ORDER BY 5"
        ):
            entry = {"kind": kind, "text": text, "at_epoch_s": at_ms / 1000}
            if kind == "command":
                entry |= {"output": output, "outcome": json.loads(details).get("outcome")}
            projects[project][session_id].append(
                entry | ({"question": output} if kind in ("answer", "refusal") else {})
            )
    return projects.values()


def replay(scratch, projects, labels):
    """Records each session in turn, and looks for the labelled words in the briefs after it."""
    quotes, kept, sizes, answered = defaultdict(list), defaultdict(list), [], []
    for each in labels["instructions"]:
        quotes[each["session_id"]].append(squeezed(each["quote"]))
    with Wire("--journal-ttl-s", "0") as wire:
        for number, sessions in enumerate(projects):
            project = str(scratch / f"project {number}")
            spoken = [
                name for name, all in sessions.items() if any(e["kind"] == "prompt" for e in all)
            ]

            def look(measure, reader, speaker, project=project):
                params = {"project": project, "session_id": reader, "max_chars": HOOKS_BUDGET}
                text = wire.call("resume", **params)["text"]
                kept[measure] += [quote in squeezed(text) for quote in quotes[speaker]]
                return text

            for at, name in enumerate(spoken):
                if at:
                    sizes.append(len(look("At the next session's start", name, spoken[at - 1])))
                if at >= 5:
                    look("Five sessions later", name, spoken[at - 5])
                record(wire, project, name, sessions[name])
                look("In their own session's brief", name, name)
                if at:
                    look("In the next session, after a compaction", name, spoken[at - 1])
            for each in (each for each in labels["questions"] if each["session_id"] in sessions):
                text = wire.call("recall", project=project, words=each["question"])["text"]
                found = (squeezed(answer) in squeezed(text) for answer in each["answers"])
                answered.append(len(text) <= 8000 and any(found))
    for measure, results in kept.items():
        share(f"Labelled instructions: {measure.lower()}", results)
    row("Median size of a new session's brief", f"{statistics.median(sizes):,.0f} characters")
    share("Questions answered in ten excerpts", answered)


def speeds(scratch):
    """Made-up sessions of 200 entries, whose words are as unevenly common as real ones."""
    chance = random.Random(1)
    words = [f"w{chance.getrandbits(24):x}" for _ in range(20_000)]
    weights = list(accumulate(1 / (at + 20) for at in range(len(words))))

    def text(count):
        return " ".join(chance.choices(words, cum_weights=weights, k=count))

    def turn():
        opening = chance.choice(["", "", "", "", "Use ", "We should ", "Never ", "Actually, "])
        yield {"kind": "prompt", "text": opening + text(15)}
        yield {"kind": "edit", "text": f"src/{text(1)}.py"}
        yield {"kind": "command", "text": f"grep {text(2)}", "output": text(40)}
        yield {"kind": "reply", "text": text(80)}

    with Wire("--state-dir", "large") as large, Wire("--state-dir", "small") as small:
        for wire, sessions in ((large, 500), (small, 50)):
            for number in range(sessions):
                record(wire, scratch, f"s{number}", [each for _ in range(50) for each in turn()])
        questions = [text(4) for _ in range(20)]
        with closing(sqlite3.connect("large/journal.db")) as journal:
            best = (
                "SELECT rowid FROM journal_words WHERE journal_words MATCH ? ORDER BY rank LIMIT 10"
            )
            compare(
                "`recall` among 100,000 entries",
                lambda: [large.call("recall", words=each) for each in questions],
                {
                    "FTS5": lambda: [
                        journal.execute(best, [each.replace(" ", " OR ")]).fetchall()
                        for each in questions
                    ]
                },
                1,
                per=len(questions),
                rounds=7,
            )
        compare(
            "A new session's brief among 100,000",
            lambda: large.call("resume"),
            {"among 10,000": lambda: small.call("resume")},
            5,
        )


def run(scratch):
    if path := os.environ.get("LOCOMO"):
        locomo(scratch, json.loads(Path(path).read_text())[5:], "5 to 9")
    if path := os.environ.get("LABELS"):
        projects = real_sessions(scratch, os.environ["SESSIONS"])
        replay(scratch, projects, json.loads(Path(path).read_text()))
    speeds(scratch)
