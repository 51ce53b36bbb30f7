"""How sessions, entries and search results read. Nothing here calls the sidecar."""

import re
from collections.abc import Collection
from datetime import datetime
from itertools import groupby, product
from pathlib import PurePath

from rich.text import Text

from lifeloop.memory.rows import GAP, Part
from lifeloop.screen.wording import BAD, FAINT, GOOD, KEY, plain
from lifeloop_protocol.errors import printable
from lifeloop_protocol.journal import Excerpt, JournalEntry, JournalSession

# A row of a conversation: one entry, or a stretch of commands and edits folded into one line.
Fold = list[JournalEntry]

# More than a row can show on a wide screen. Only this much of a long text is wrapped.
_MAX_ROW_CHARS = 2000
USER, OTHER = "bold #6cc7f5", "#b8b0d8"
_SPEAKERS = {
    "prompt": ("You", USER),
    "answer": ("You answered", USER),
    "refusal": ("You refused", USER),
    "pin": ("You", USER),
    "reply": ("Agent", f"bold {GOOD}"),
}
_ACTIONS = {"command": "$", "run": "$", "edit": "edited"}
# Marks that are only noise once an agent's lines are run together. The whole entry keeps them.
_MARKDOWN = re.compile(r"^#+ |^```.*|^[-|: ]{3,}$|\*\*(?!/)", re.MULTILINE)
_IN_MARKDOWN = ("reply", "approved_plan", "summary")


def folded(entries: list[JournalEntry], unfolded_ids: Collection[str | None]) -> list[Fold]:
    def folds(entry: JournalEntry) -> bool:
        return entry.kind in _ACTIONS and not entry.pinned and entry.entry_id not in unfolded_ids

    # Neighbours that fold have the same key, and every other entry has its own.
    return [
        list(fold) for _, fold in groupby(entries, lambda entry: folds(entry) or entry.entry_id)
    ]


def session_parts(session: JournalSession | str) -> list[Part]:
    if isinstance(session, str):
        return [(Text(plain(session) or "Pins", KEY), 1)]
    heading = Text(_when(session.last_at_epoch_s) + " script" * session.scripted, OTHER)
    return [GAP, (heading, 1), (Text(title_of(session)), 2)]


def title_of(session: JournalSession) -> str:
    return plain(session.asked or session.ended or session.session_id)


def fold_parts(fold: Fold) -> list[Part]:
    entry = fold[0]
    if len(fold) > 1:
        return [(_tally(fold), 1)]
    start = entry.text[:_MAX_ROW_CHARS]
    text = plain(_MARKDOWN.sub("", start) if entry.kind in _IN_MARKDOWN else start)
    if entry.kind in _ACTIONS:
        return [(Text.assemble(_marks(entry), (f"{_ACTIONS[entry.kind]} {text}", FAINT)), 1)]
    question = [(Text(plain(entry.question), FAINT), 2)] if entry.question else []
    gap = [GAP] if entry.kind == "prompt" else []  # It begins a turn.
    return [*gap, (heading_of(entry), 1), *question, (Text(text), 4)]


def _tally(fold: Fold) -> Text:
    commands = sum(entry.kind != "edit" for entry in fold)
    failed = sum(entry.outcome == "failed" for entry in fold)
    files = dict.fromkeys(PurePath(entry.text).name for entry in fold if entry.kind == "edit")
    facts = [
        Text(f"{commands:,} command{'s' * (commands > 1)}" if commands else "", FAINT),
        Text(f"{failed:,} failed" if failed else "", BAD),
        Text(plain(f"edited {', '.join(files)}") if files else "", FAINT),
    ]
    return Text.assemble(("▸ ", FAINT), Text(", ", FAINT).join(filter(None, facts)))


def excerpt_parts(excerpt: Excerpt, words: str) -> list[Part]:
    try:
        heading = _heading(excerpt.kind, _when(datetime.fromisoformat(excerpt.at).timestamp()))
    except (ValueError, OverflowError, OSError):  # A notebook's files may hold any date, or none.
        heading = _heading(excerpt.kind, "")
    if excerpt.changed_files:
        heading.append(plain(f"changed since: {', '.join(excerpt.changed_files)}"), FAINT)
    beside = {"asked": excerpt.question, "reply": excerpt.reply}
    parts = [(Text(plain(excerpt.text)), 4)]
    parts += [(Text(plain(f"{name}: {text}"), FAINT), 2) for name, text in beside.items() if text]
    for (text, _), word in product(parts, words.split()):
        text.highlight_regex(f"(?<![a-z])(?i:{re.escape(word)})", KEY)
    return [GAP, (heading, 1), *parts]


def heading_of(entry: JournalEntry) -> Text:
    return _heading(entry.kind, _when(entry.at_epoch_s)) + _marks(entry)


def whole(*texts: str | None) -> Text:
    """The texts with their own lines and indentation, but nothing that a terminal would obey."""
    lines = "\n\n".join(filter(None, texts)).expandtabs(4).splitlines()
    return Text("\n".join(map(printable, lines)))


def _heading(kind: str, when: str) -> Text:
    speaker = _SPEAKERS.get(kind, (kind.replace("_", " ").capitalize(), f"bold {OTHER}"))
    return Text.assemble(speaker, (f" {when} ", FAINT))


def _marks(entry: JournalEntry) -> Text:
    return Text.assemble(
        ({"project": "pinned ", "all_projects": "pinned everywhere ", None: ""}[entry.pinned], KEY),
        ("rewound " if entry.withdrawn else "", BAD),
        ("failed " if entry.outcome == "failed" else "", BAD),
    )


def _when(epoch_s: float) -> str:
    return f"{datetime.fromtimestamp(epoch_s):%Y-%m-%d %H:%M}"
