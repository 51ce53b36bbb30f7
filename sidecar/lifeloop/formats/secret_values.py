"""Finds secrets by the name that they are given, as in `DB_PASSWORD=x` and "my password is x".

The same names fill ordinary code and prose, so the value decides: `password = input()` is none.
The vaguer the name or the syntax, the more the value itself must look like a secret.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import pairwise


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# The rest of a name after its stem, in lower case. What follows must be able to lead to a value.
_NAME_END = (
    r"(?P<ending>word|wort|(?<=mot de pass)e|wd|d|phrase|entials?|(?<=cred)s|orization|nature"
    r"|(?<=cookie): \w{1,32}+)?"
    r"(?P<suffix>(?:prod(?:uction)?|staging|admin)?(?:[_-][a-z0-9]{1,12}+){0,2}\d?)"
    r"(?:(?<==)|(?=[\s\\\"'`*:=,：是为]))"  # noqa: RUF001
    r"(?P<prose>(?= (?:is |(?!is |was |for |of |on |to |value ))[a-z]{1,15}+[.,?]?(?:\s|$)))?"
)
# What stands between a name and its value, and the value.
_ASSIGNMENT = (
    r"""(?:\\?["']\]?|\*\*|`)?(?:: ?str(?= =))?"""
    r"""(?:(?P<sign>[ \t]{0,40}(?::=|=>|\?=|[=:：是为])(?:\*\*(?= ))?[ \t]{0,40}"""  # noqa: RUF001
    r"""|,?\s{1,40}"?value"?[:=] ?)"""
    r"""|(?P<comma>(?<=["']), ?(?=["']))"""
    r"""|(?P<verb>(?: (?:for|of|on|to)(?: [\w.@'-]{1,40}){1,4}?)?(?: is:?| was|:)(?: now)? | to )"""
    r"""| {1,40}\| {1,40}|:\r?\n| )"""
    r"""(?:\\?(?P<quote>["'`])(?P<quoted>(?:\\[^"'\n]|(?!\\?(?P=quote)).){1,4096}+)\\?(?P=quote)"""
    r"""|["']?(?P<bare>(?:[!#-%(-+\--:<-\[\]-_a-~\xc0-\u04ff]|'(?=\w)|\\(?![nrt])(?=\w)"""
    r"""|[&;,](?![\s&]|\w{1,40}=|$))++))"""
)
# A long value in almost any syntax. With one that a machine plainly made up, any name will do.
_LONG_VALUE = (
    r"""(?: is)?(?P<sign>[\s"'`*:=,]{0,12}+)(?:base64:)?"""
    r"(?=[\w+/-]{0,64}\d)(?P<value>[\w+/-]{16,}+=*)"
)
# The rest of a line of `.env`, in which a password needs no quotes around its spaces.
_MORE_WORDS = r"(?: [A-Za-z0-9]{1,40}+){1,8}+(?=\r?\n|\Z)"
# What says how a secret is made or kept, such as `base64url`, `SHA-256` or `32-byte`.
_TERM = (
    r"(?i)(?:[a-z]{1,12}-)?(?:(?:base|s?sha|md|aes|rsa|utf|argon|pbkdf|[hrep]s|ed|oauth|uuid|u?int"
    r"|blake|crc|pkcs|iso|rfc|chacha|fido|ipv|tls|[vx])[-#.]?v?\d{1,5}[a-z]{0,4}"
    r"|\d{1,4}\+?-?(?:bit|byte|char|character|digit|day|hour|minute|fa)s?)"
    r"(?:[-/_][a-z]{0,12}\d{0,4}){0,3}"
)
_FILE = r"[\w/.-]{1,256}\.[a-z]{1,4}(?::\d+){0,2}"

_PASSWORDS = _words(
    "password passwd passphrase pwd passwort passe contraseña senha пароль 密码 パスワード 비밀번호"
)
# These name a password in `DB_PASS`, but not in `first_pass` or `BYPASS`.
_SHORT_PASSWORDS = _words("pass pw")
_TOKENS = _words("secret token credentials 密钥")
_NAMES = _PASSWORDS | _SHORT_PASSWORDS | _TOKENS
_KEY_PURPOSES = tuple(_words("api access secret private signing encryption master auth account"))
_OPEN_KEY_PURPOSES = tuple(_words("cache public pub primary foreign idempotency object partition"))
# A name with one of these after it is as telling as it is alone.
_WHOSE = _words("prod production live staging stage dev test qa local admin root old new base")
# And one with any of these names something else.
_ABOUT = _words(
    "file path dir url uri endpoint name id type hash hasher algorithm algo encoding regex pattern "
    "policy field header prefix format version ttl expiry timeout length len min max env var ref"
)
_STEMS = ("pass", "pwd", "secret", "token", "key", "credentials")
# What stands for a secret, or describes one.
_PLAIN_WORDS = _words(
    "none null nil true false undefined yes no str string bytes text int bool boolean any disabled "
    "optional required missing invalid incorrect expired empty unset hidden denied changed "
    "rejected accepted correct wrong unknown default redacted value broken identifier same-origin"
)
_SAMPLE_WORDS = _words("your test testing example sample dummy fake development")
_FILLING_WORDS = _words("only for local ci value")
# How a word ends that describes a password, as in "my password is encrypted".
_DESCRIBING = tuple(
    _words(
        "ed ing ly ble ive ent ant al ous less ure ory ary ic ate ten ong ort ple ique ere ain ect "
        "plex dom alid secret okay"
    )
)
_NAME_CHARS = "abcdefghijklmnopqrstuvwxyz0123456789_-"
# The share of neighbours that differ in kind: about 0.45 in random text, and 0.2 in camel case.
_MIN_JUMBLE = 0.28
_MIN_PASSWORD_CHARS = 4
_MIN_SPOKEN_CHARS = 6
_MIN_TOKEN_CHARS = 8
# A value that is no secret may hold another assignment. Up to this length it is read again.
_MAX_REREAD_CHARS = 200

_compiled = cache(re.compile)


class _Name:
    """A name in the text, such as `DB_PASSWORD_PROD`."""

    def __init__(self, text: str, stem_at: int, end: re.Match[str]) -> None:
        lowered, word_end = end.string, end.start("suffix")
        # What stands before the word, in lower case: `db_`.
        self.before = lowered[max(0, stem_at - 40) : stem_at]
        self.word = lowered[stem_at:word_end]
        self.is_upper = text[stem_at : end.end()].isupper()
        suffix = end["suffix"].replace("-", "_").rstrip("0123456789")
        self.qualifiers = set(suffix.split("_")) - {""}
        self.is_password = self.word in _PASSWORDS or self.word in _SHORT_PASSWORDS

    @property
    def may_precede_a_word(self) -> bool:
        """Whether a plain word after it can be its value, as in `--password x` and `ENV PASS x`."""
        return self.word in _PASSWORDS or self.is_upper or "--" in self.before

    @property
    def is_telling(self) -> bool:
        """Whether it names a secret, and not just any key."""
        if self.word == "key":
            return self.before.rstrip("_- ").endswith(_KEY_PURPOSES)
        return self.word in _NAMES and not self.before.endswith(("by", "com", "sur"))


def named_secrets(text: str, lowered: str, stems: Iterable[str]) -> Iterator[tuple[int, int]]:
    """The start and end of each secret whose name holds one of the stems."""
    name_end = _compiled(_NAME_END)
    for stem in stems:
        at = 0
        while (start := lowered.find(stem, at)) >= 0:
            at = start + len(stem)
            if not (end := name_end.match(lowered, at)):
                continue
            name = _Name(text, start, end)
            if name.qualifiers & _ABOUT:
                continue
            # Most uses of these words are prose with no value near, which needs no more patterns.
            if end["prose"] is not None and not name.may_precede_a_word:
                continue
            if name.is_telling and (found := _compiled(_ASSIGNMENT).match(text, end.end())):
                if span := _assigned_secret(name, found):
                    yield span
                    at = span[1]
                    continue
                if len(found[0]) > _MAX_REREAD_CHARS:
                    at = found.end()
            if found := _compiled(_LONG_VALUE, re.ASCII).match(text, end.end()):
                if _is_generated(name, found):
                    yield found.span("value")
                at = max(at, found.end() - _MAX_REREAD_CHARS)


def _is_generated(name: _Name, found: re.Match[str]) -> bool:
    value, sign = found["value"], found["sign"].strip()
    is_variable = name.is_upper or name.before.endswith(("_", "-")) or ":" in name.word
    is_handed_over = name.is_telling and len(value) >= 32 and not name.qualifiers
    is_assigned = "=" in sign or ":" in sign or name.word.endswith("=")
    is_open = name.before.rstrip("_-").endswith(_OPEN_KEY_PURPOSES)
    # In one letter case, it could as well be a commit or a digest.
    has_both_cases = not (value.islower() or value.isupper())
    return (
        has_both_cases or is_handed_over or (is_variable and is_assigned and not is_open)
    ) and _is_jumbled(value)


def _assigned_secret(name: _Name, found: re.Match[str]) -> tuple[int, int] | None:
    """Where the value is, if it is a secret."""
    start, end = found.span("quoted" if found["quoted"] else "bare")
    text = found.string
    value = text[start:end]
    lead = name.before.rstrip(_NAME_CHARS)
    if lead.endswith("${") and not value.startswith(("-", "=")):
        return None  # As in `${TOKEN:0:8}`, though not a default value.
    if _stands_for_one(value) or name.word in value.lower().split():  # The last is a form's label.
        return None
    if not name.is_password and _is_sample(value):
        return None
    is_flag = name.before.startswith("--", len(lead))
    if found["comma"]:
        is_secret = name.is_upper and (lead[:-1].endswith("define(") or _is_made_up(value))
    elif found["sign"] or (not found["verb"] and (is_flag or lead.endswith(("env ", "setx ")))):
        is_secret = _is_assigned_secret(name, found, value)
    else:
        if found["bare"]:  # The sentence's own punctuation stays.
            end = start + len(value.rstrip(".?):"))
        is_secret = _is_spoken_secret(name, found, text[start:end])
    if not is_secret:
        return None
    if name.is_password and name.is_upper and found["bare"] and lead[-1:] in ("", "\n"):
        more = _compiled(_MORE_WORDS).match(text, end)
        words = [value, *more[0].split()] if more else []
        is_in_fours = [len(word) for word in words] == [4] * 4  # As Google prints them.
        if more and value.isalpha() and (is_in_fours or _is_jumbled(words[-1])):
            end = more.end()
    return start, end


def _is_assigned_secret(name: _Name, found: re.Match[str], value: str) -> bool:
    """For code and configuration, where the syntax says that the value belongs to the name."""
    sign = found["sign"] or " "
    is_short = name.word in _SHORT_PASSWORDS
    if is_short and name.is_upper and not name.before.endswith("_") and sign != "=":
        return False  # A test's verdict.
    if sign == ":" and name.word == "pw" and _compiled(r"api@\d+").fullmatch(value):
        return False  # Playwright's name for a step.
    if name.qualifiers - _WHOSE or (is_short and not name.is_upper):
        return _is_made_up(value) and not _is_code(value)
    if value.isdigit() and (name.word == "token" or is_short):  # A count.
        return name.is_upper and is_short and len(value) >= _MIN_SPOKEN_CHARS
    if name.word == "pwd" and value.startswith("/") and not name.before.endswith("_"):
        return False  # The working folder.
    if len(value) < (_MIN_PASSWORD_CHARS if name.is_password else _MIN_TOKEN_CHARS):
        is_plain = value.isdigit() or is_short
        return name.is_password and sign == "=" and name.is_upper and not is_plain
    if found["quoted"]:
        return name.is_password or " " not in value or name.is_upper
    after = found.string[found.end() : found.end() + 3]
    if sign == "=" and (name.is_upper or name.is_password):
        # As in a shell, unless it is a call, or one of a call's keyword arguments.
        is_call = value.endswith(("(", "()", "[", ")")) or (after[:1] == "," and not name.is_upper)
        names_itself = not name.is_upper and value.endswith(name.word)
        return not ((is_call or names_itself) and _is_code(value))
    if _is_code(value) or _compiled(_TERM).fullmatch(value):
        return False
    if not name.is_password and value.startswith(("http://", "https://")):
        return False
    if not value.rstrip(".!?):").replace("-", "").isalpha() or len(value) >= 20:
        return True
    # A plain word. In a sentence, more would follow.
    return name.is_password and value.isalpha() and (after[:1] in "\r\n" or after == " --")


def _is_spoken_secret(name: _Name, found: re.Match[str], value: str) -> bool:
    """For a sentence, which more often describes a secret than gives it."""
    verb = found["verb"] or ""
    if name.qualifiers - _WHOSE or name.word in _SHORT_PASSWORDS or _is_code(value):
        return False
    if name.before.endswith("/"):  # Such as /etc/passwd.
        return False
    if not name.is_password:
        return " is" in verb and len(value) >= _MIN_TOKEN_CHARS and _is_jumbled(value)
    if _is_made_up(value):
        return True
    if not verb or len(value) < _MIN_PASSWORD_CHARS or _compiled(_TERM).fullmatch(value):
        return False
    if found["quoted"]:
        return True
    after = found.string[found.start("bare") + len(value) : found.end() + 1][:1]
    if after == " " or len(value) < _MIN_SPOKEN_CHARS or verb == " to ":
        return False
    is_mine = not {"my", "our"}.isdisjoint(name.before.split()[-2:])
    word = value.rstrip("!").replace("-", "")
    is_word = word.isalpha() and not word.endswith(_DESCRIBING) and word not in _PLAIN_WORDS
    return value.isdigit() or (is_mine and is_word)


def _is_made_up(value: str) -> bool:
    """Whether it mixes letters with digits or signs as a password does, and as no term does."""
    has_sign = any(sign in value.rstrip("!").strip("*") for sign in "!#$%^&*")
    return (
        len(value) >= _MIN_SPOKEN_CHARS
        and (has_sign or any(map(str.isdigit, value)))
        and any(map(str.isalpha, value))
        and not any(mark in value for mark in (" ", "://", "("))
        and not (value.isupper() and "_" in value)
        and not _compiled(_TERM).fullmatch(value)
        and not _compiled(_FILE).fullmatch(value)
    )


def _is_jumbled(value: str) -> bool:
    """Whether digits, capitals and small letters alternate more than they do in a name."""
    jumps = sum(
        one.isdigit() != other.isdigit() or (one.islower() and other.isupper())
        for one, other in pairwise(value)
        if one.isalnum() and other.isalnum()
    )
    return any(map(str.isdigit, value)) and jumps >= _MIN_JUMBLE * len(value)


def _stands_for_one(value: str) -> bool:
    """Whether it is a variable, a placeholder, a path, or the rest of an operator or a command."""
    if closer := {"{": "}", "<": ">", "[": "]"}.get(value[0]):
        return closer in value or not _is_jumbled(value)
    if value.startswith(("${", "$(", "%(", "%s", "=", ":", "--", "./", "~/")):
        return True
    if value.startswith("(") and value[1:].isalpha():  # A remark begins.
        return True
    if value.startswith("$"):
        return value[1:].isidentifier() and (value.isupper() or value.islower())
    if value.startswith("/"):
        top = value.split("/")[1]
        return top.isalpha() and (top.islower() or top.istitle()) and "+" not in value
    return not value.strip("*xX.…") or value.rstrip(".):").lower() in _PLAIN_WORDS


def _is_sample(value: str) -> bool:
    """Whether it only shows where a token goes, as `your_api_key` and `testing-only` do."""
    words = value.lower().replace("-", "_").split("_")
    is_about_itself = words[-1] in _STEMS or _FILLING_WORDS.issuperset(set(words) - _SAMPLE_WORDS)
    return is_about_itself and not _SAMPLE_WORDS.isdisjoint(words)


def _is_code(value: str) -> bool:
    """Whether it is a call, an index, or the name of a variable or a type."""
    name = value.lstrip("(*&").replace("[", "(").replace("<", "(").partition("(")[0]
    name = name.rstrip(").:!?}")
    parts = name.replace("::", ".").replace("->", ".").replace("?.", ".").split(".")
    if not all(part.isidentifier() for part in parts):
        return False
    is_used = value[len(name) :].startswith(("(", "[", "<", ")"))
    if is_used or name.startswith(("self.", "this.", "Uint8Array")):
        return True
    if any(char.isdigit() for char in name):
        return False
    return len(parts) > 1 or "_" in name or any(stem in name.lower() for stem in _STEMS)
