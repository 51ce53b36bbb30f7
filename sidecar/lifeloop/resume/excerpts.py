"""Makes excerpts of what `recall` found: the passages that answer, each prompt with its reply."""

import os
import re
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from lifeloop.core.clock import iso_time
from lifeloop.journal import store
from lifeloop.journal.memory.search import Hit, Search
from lifeloop.journal.store import Entry
from lifeloop.system.paths import join_path
from lifeloop_protocol.errors import printable
from lifeloop_protocol.journal import Excerpt, Recalled

# What an excerpt takes on average when it is laid out, so that ten stay below 8,000 characters.
EXCERPT_CHARS = 770
# The best may take this many times the average of what is left, since it most likely answers.
_LION_SHARE = 1.5
_FRAME_CHARS = 90
_MAX_QUESTION_CHARS = 120
_MAX_FILES_NAMED = 3
_MAX_EDITS_READ = 100
_LEAD_CHARS = 60
_OPENING_SHARE = 0.35
_MAX_PLACES_PER_WORD = 20
# The index knows that `tests` and `testing` are one word. Here, the start of a word stands for it.
_MIN_STEM_CHARS = 4


def within_budget(
    search: Search, best: Iterable[Hit | Excerpt], rarities: Mapping[str, float], limit: int
) -> list[Excerpt]:
    """Excerpts of the first `limit` and one more. What came again and again is shown once."""
    excerpts: dict[object, Excerpt] = {}
    room = limit * EXCERPT_CHARS
    for each in best:
        left = max(limit - len(excerpts), 1)
        share = min(room / left * _LION_SHARE ** ((left - 1) / limit), 2 * EXCERPT_CHARS)
        max_chars = max(int(share) - _FRAME_CHARS, 2 * _MAX_QUESTION_CHARS)
        if isinstance(each, Hit):
            entry = store.numbered(search.tx, each.number)
            excerpt = _with_its_turn(search, each, entry, rarities, max_chars)
            reply = (excerpt.reply or "")[:_LEAD_CHARS]
            name: object = entry.kind, entry.text, reply, entry.kind == "reply" and excerpt.text
        else:
            name = excerpt = replace(each, text=_passage_of(each.text, rarities, max_chars))
        if excerpts.setdefault(name, excerpt) is excerpt:
            room -= len("\n".join(_lines_of(replace(excerpt, project=None)))) + 1
        if len(excerpts) > limit:
            break
    return list(excerpts.values())


def excerpt_of(entry: Entry, rarities: Mapping[str, float], max_chars: int) -> Excerpt:
    text = f"{entry.text}\n{entry.output}" if entry.is_call else entry.text
    question = "" if entry.is_call else _passage_of(entry.output, rarities, _MAX_QUESTION_CHARS)
    return Excerpt(
        kind=entry.kind,
        at=iso_time(entry.at_ms / 1000),
        label=entry.call().outcome if entry.is_call else "",
        entry_id=entry.entry_id,
        session_id=entry.session_id,
        text=_passage_of(text.strip(), rarities, max_chars - len(question)),
        question=question or None,
        project=entry.repository,
    )


def _with_its_turn(
    search: Search, hit: Hit, entry: Entry, rarities: Mapping[str, float], max_chars: int
) -> Excerpt:
    """A prompt and its answer are shown together, whichever of them was found."""
    reply = entry if entry.kind == "reply" else next(iter(search.in_turn(hit, "reply", 1)), None)
    changed_files = _changed_since(search.in_turn(hit, "edit", _MAX_EDITS_READ), reply)
    room = max(max_chars - len("".join(changed_files[:_MAX_FILES_NAMED])), max_chars // 2)
    if entry is reply and (prompts := search.turns_up_to(hit, 1)):
        entry = store.numbered(search.tx, prompts[0])
    if not (reply and entry.kind in store.USERS_KINDS):
        return replace(excerpt_of(entry, rarities, room), changed_files=changed_files)
    least = room // 3 + _MAX_QUESTION_CHARS * bool(entry.output)
    excerpt = excerpt_of(entry, rarities, max(least, room - len(reply.text)))
    room -= len(excerpt.text) + len(excerpt.question or "")
    passage = _passage_of(reply.text, rarities, room)
    return replace(excerpt, reply=passage, changed_files=changed_files)


def _changed_since(edits: list[Entry], reply: Entry | None) -> tuple[str, ...]:
    """The files that a turn edited, and that have been written or removed since it ended."""
    ended_ms = max((each.at_ms for each in filter(None, [reply, *edits])), default=0)

    def has_changed(edit: Entry) -> bool:
        checkout = edit.checkout if os.path.isdir(edit.checkout) else edit.repository
        try:
            return os.path.getmtime(join_path(checkout, edit.text)) * 1000 > ended_ms + 1
        except (OSError, ValueError):
            return True

    return tuple(dict.fromkeys(edit.text for edit in edits if has_changed(edit)))


def _passage_of(text: str, rarities: Mapping[str, float], max_chars: int) -> str:
    """The start of a text, and the stretch of it that holds the rarest words."""
    if len(text) <= max_chars:
        return text
    text = " ".join(text.split())
    places = [(word, at) for word in rarities for at in _places_of(word, text)]
    opening_chars = int(max_chars * _OPENING_SHARE)
    width = max_chars - opening_chars

    def worth(start: int) -> float:
        end = start + width - _LEAD_CHARS
        held = dict.fromkeys(word for word, at in places if start <= at < end or at < opening_chars)
        return sum(rarities[word] for word in held)

    best = max(sorted(at for _, at in places), key=worth, default=0)
    start = min(best - _LEAD_CHARS, len(text) - width)
    if start <= opening_chars:
        return text[:max_chars] + (" …" if len(text) > max_chars else "")
    ending = " …" if start + width < len(text) else ""
    return f"{text[:opening_chars]} … {text[start : start + width]}{ending}"


def _places_of(word: str, text: str) -> list[int]:
    longest = max(re.findall(r"[^\W_]+", word), key=len, default=word)
    for spelling in (word, longest, longest[: max(_MIN_STEM_CHARS, len(longest) - 4)]):
        if places := [each.start() for each in re.finditer(re.escape(spelling), text, re.I)]:
            return places[:_MAX_PLACES_PER_WORD]
    return []


def laid_out(recalled: Recalled) -> str:
    lines = [line for excerpt in recalled.excerpts for line in _lines_of(excerpt)]
    if not lines:
        lines = ["Nothing was found."]
    elif not recalled.has_every_word:
        lines.insert(0, "Nothing holds all of the words. These hold some:")
    if recalled.truncated:
        lines.append("More was found: add words, or raise the limit.")
    lines += [f"Warning: {each.message}" for each in recalled.warnings]
    return "\n".join(map(printable, lines))


def _lines_of(excerpt: Excerpt) -> list[str]:
    place = [excerpt.at[:16].replace("T", " "), excerpt.project, excerpt.entry_id]
    label = f" ({excerpt.label})" if excerpt.label else ""
    files = excerpt.changed_files
    more = f" and {len(files) - _MAX_FILES_NAMED} more" if files[_MAX_FILES_NAMED:] else ""
    parts = {
        f"- {' '.join(filter(None, place))} {excerpt.kind.replace('_', ' ')}{label}": excerpt.text,
        "  in answer to": excerpt.question,
        "  reply": excerpt.reply,
        "  changed since": ", ".join(files[:_MAX_FILES_NAMED]) + more,
    }
    return [f"{name}: {' '.join(text.split())}" for name, text in parts.items() if text]
