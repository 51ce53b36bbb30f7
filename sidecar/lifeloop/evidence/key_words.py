"""A quick test of whether a line could run a command, for hooks, which cannot afford to parse."""

import re

_words_in = re.compile(r"\w+").findall


def could_run(line: str, command: str) -> bool:
    # What stands before the command's last `&&` may be a `cd`, which the line need not have.
    return all(word in line for word in _words_in(command.rpartition("&&")[2])[:3])
