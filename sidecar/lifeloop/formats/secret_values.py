"""Finds secrets by the name that they are given, as in `DB_PASSWORD=x` and `--token x`.

The same names fill ordinary code and prose, so the value decides: `password = input()` is none.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

_PASSWORDS = ("password", "passwd", "passphrase", "pwd", "_pass", "密码")
_KEYS = tuple(
    f"{purpose}{joint}key"
    for purpose in ("api", "access", "secret", "private", "signing", "encryption", "master", "auth")
    for joint in ("", "_", "-", " ")
)
# How a secret's name ends.
_NAMES = (*_PASSWORDS, *_KEYS, "secret", "token", "credentials", "accountkey", "key_base", "密钥")
_STEMS = ("pass", "pwd", "secret", "token", "key", "credentials")
# What may stand between a name and its value.
_SIGNS = ("=", ":", "：", "是", "为", "is ")  # noqa: RUF001
_ASSIGNMENT = (
    r"""(?:\\?["']\]?)?(?:: ?str(?= =))?"""
    r"""(?P<sign>[ \t]{0,40}(?::=|=>|[=:：是为]|is )[ \t]{0,40}| )"""  # noqa: RUF001
    r"""(?:\\?(?P<quote>["'`])(?P<quoted>(?:\\[^"'\n]|(?!\\?(?P=quote)).){1,4096}+)\\?(?P=quote)"""
    r"""|["']?(?P<bare>(?:[!#-%(-+\--:<-\[\]-_a-~\xc0-\u04ff]|'(?=\w)"""
    r"""|[&;,](?![\s&]|\w{1,40}=|$))++))"""
)
# A looser name, such as `STRIPE_KEY` or `TOKEN_2`, and a long value after it in almost any syntax.
_NEAR_A_NAME = (
    r"(?P<name>(?:pass(?:word|wd)?|secret|token|key|auth(?:orization)?|cookie: \w{1,32}|sig)"
    r"(?:[_-][a-z0-9]{1,12}){0,2}\d?)"
    r"""(?: is)?(?P<sign>[\s"'`*:=,]{1,12}+)(?:base64:)?(?P<value>[\w+/-]{16,}+=*)"""
)
_LONG_WORD_CHARS = 16
# The share of neighbours that differ in kind: about 0.45 in random text, and 0.2 in camel case.
_MIN_JUMBLE = 0.28
# What stands for a secret, or describes one.
_PLAIN_WORDS = frozenset(
    "none null nil true false undefined yes no str string bytes text int bool boolean any "  # noqa: SIM905
    "optional required missing invalid incorrect expired empty unset hidden denied changed "
    "rejected accepted correct wrong unknown default redacted value broken "
    "identifier same-origin".split()
)
_MIN_PASSWORD_CHARS = 4
_MIN_TOKEN_CHARS = 8
# Lower case for ASCII alone, which moves no character.
_LOWER = {code: code + 32 for code in range(ord("A"), ord("Z") + 1)}


def assigned_secrets(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each secret that the text gives a name."""
    lowered = text.lower()
    if len(lowered) != len(text):
        lowered = text.translate(_LOWER)
    for name in (name for name in _NAMES if name in lowered):
        at = 0
        while (start := lowered.find(name, at)) >= 0:
            at = start + len(name)
            is_flag = text[max(0, start - 40) : start].rpartition(" ")[2].startswith("--")
            if not (is_flag or text[at : at + 48].lstrip("\\\"'] \t").startswith(_SIGNS)):
                continue
            found = re.compile(_ASSIGNMENT).match(text, at)
            if found is None or (found["sign"] == " " and not is_flag):
                continue
            if _is_secret(text[start:at], found) and not _is_working_folder(found):
                yield found.span("quoted" if found["quoted"] else "bare")
            elif len(found[0]) < 200:  # It may hold another assignment, and is cheap to read again.
                continue
            at = found.end()


def generated_secrets(text: str) -> Iterator[tuple[int, int]]:
    """The same for values that a machine plainly made up, for which a vaguer name is enough."""
    long_words = "".join(word for word in text.split() if len(word) >= _LONG_WORD_CHARS)
    if not any(digit in long_words for digit in "0123456789"):  # Spares compiling the pattern.
        return
    for found in re.finditer(_NEAR_A_NAME, text, re.ASCII | re.IGNORECASE):
        value = found["value"]
        is_variable = found["name"].isupper() and "=" in found["sign"]
        # In one letter case, it could as well be a commit or a digest.
        has_both_cases = not (value.islower() or value.isupper())
        if (is_variable or has_both_cases) and _is_jumbled(value):
            yield found.span("value")


def _is_jumbled(value: str) -> bool:
    """Whether digits, capitals and small letters alternate more than they do in a name."""
    jumps = sum(
        one.isdigit() != other.isdigit() or (one.islower() and other.isupper())
        for one, other in pairwise(value)
        if one.isalnum() and other.isalnum()
    )
    return any(map(str.isdigit, value)) and jumps >= _MIN_JUMBLE * len(value)


def _is_working_folder(found: re.Match[str]) -> bool:
    before = found.string[max(0, found.start() - 4) : found.start()]
    return before.endswith("PWD") and before != "_PWD" and found[0].startswith("=/")


def _is_secret(name: str, found: re.Match[str]) -> bool:
    value = found["quoted"] or found["bare"]
    sign = found["sign"]
    is_password = name.lower() in _PASSWORDS
    if _stands_for_one(value) or (name == "_pass" and not _looks_random(value)):
        return False
    if name.lower() in value.lower().split():  # A form's label, such as "Your password".
        return False
    if value.isdigit() and name in ("token", "_pass"):  # A count.
        return False
    if len(value) < (_MIN_PASSWORD_CHARS if is_password else _MIN_TOKEN_CHARS):
        return is_password and sign == "=" and name.isupper() and not value.isdigit()
    if found["quoted"]:
        return is_password or " " not in value or name.isupper()
    after = found.string[found.end() : found.end() + 3]
    ends_line = after[:1] in ("", "\r", "\n")
    if sign == "=" and (name.isupper() or is_password):
        # As in a shell, unless it is a call, or one of a call's keyword arguments.
        is_call = value.endswith(("(", "()", "[", ")")) or (after[:1] == "," and not name.isupper())
        names_itself = not name.isupper() and value.endswith(name)
        return not ((is_call or names_itself) and _is_code(value))
    if _is_code(value):
        return False
    if sign.strip() == "is":  # A sentence more often describes a secret than gives it.
        return _looks_random(value) and "-" not in value
    if _looks_random(value) or len(value) >= 20:
        return True
    # A plain word. In a sentence, more would follow.
    return is_password and value.isalpha() and (ends_line or after == " --")


def _stands_for_one(value: str) -> bool:
    """Whether it is a variable, a placeholder, a path, or the rest of an operator or a command."""
    if value.startswith(("${", "$(", "{", "<", "[", "%(", "%s", "=", ":", "--", "./", "~/")):
        return True
    if value.startswith("$"):
        return value[1:].isidentifier() and (value.isupper() or value.islower())
    if value.startswith("/"):
        top = value.split("/")[1]
        return top.isalpha() and (top.islower() or top.istitle()) and "+" not in value
    return not value.strip("*xX.…") or value.rstrip(".):").lower() in _PLAIN_WORDS


def _is_code(value: str) -> bool:
    """Whether it is a call, an index, or the name of a variable or a type."""
    name = value.lstrip("(*&").replace("[", "(").replace("<", "(").partition("(")[0]
    name = name.rstrip(").:!?")
    parts = name.replace("::", ".").replace("->", ".").replace("?.", ".").split(".")
    if not all(part.isidentifier() for part in parts):
        return False
    if value[len(name) :].startswith(("(", "[", "<", ")")) or name.startswith(("self.", "this.")):
        return True
    if any(char.isdigit() for char in name):
        return False
    return len(parts) > 1 or "_" in name or any(stem in name.lower() for stem in _STEMS)


def _looks_random(value: str) -> bool:
    return not value.rstrip(".!?):").replace("-", "").isalpha()
