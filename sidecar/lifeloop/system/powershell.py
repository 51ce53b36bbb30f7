"""Quoting for PowerShell, which an agent may use on any platform. It suits both 5.1 and 7."""

import re


def for_powershell(text: str) -> str:
    """The text as one argument."""
    return text if re.fullmatch(r"[A-Za-z][\w:./\\-]*", text) else powershell_string(text)


def powershell_string(text: str) -> str:
    # It takes typographic quotes for plain ones.
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", text) + "'"
