"""Tells the keys: the ones that apply now on the last line, and all of them on a page."""

from rich.text import Text

# A key, and what it does.
Hint = tuple[str, str]
KEY = "bold #ffcb52"

_ALWAYS = [("?", "keys"), ("q", "quit")]
_EVERY_KEY = {
    "a": "Answer a question; or approve a gate with a note",
    "y  n": "Approve or reject a gate; y also marks your own todo as done",
    "s": "Sign off",
    "g": "Assign to an agent; with no name, to anyone",
    "0-4": "Set the priority; 0 is the most urgent",
    "o": "Reopen; or send back what waits for a sign-off",
    "c": "Cancel",
    "↑ ↓  k j": "Move; also page up, page down, home and end",
    "tab": "Go to the next group",
    "enter": "Give the detail the whole screen",
    "f": "Show or hide what is finished",
    "/": "Find, among all the todos",
    "esc": "Go back",
    "q": "Quit",
}


def _in_a_line(hints: list[Hint]) -> Text:
    line = Text()
    for key, meaning in hints:
        line.append(f" {key}", KEY).append(f" {meaning} ")
    return line


WHILE_TYPING = _in_a_line([("enter", "confirm"), ("esc", "go back")])


def key_line(hints: list[Hint], width: int) -> Text:
    """As many of the hints as fit, from the first. The way to the others always stays."""
    while hints and _in_a_line(hints + _ALWAYS).cell_len > width:
        hints = hints[:-1]
    return _in_a_line(hints + _ALWAYS)


def every_key(operator_id: str) -> Text:
    lines = [Text.assemble((f"{key:10}", KEY), meaning) for key, meaning in _EVERY_KEY.items()]
    return Text("\n").join([*lines, Text(f"\nYou act as the operator {operator_id}.")])
