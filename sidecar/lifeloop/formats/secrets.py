"""Blanks well-known kinds of secret in text, and leaves every other character as it was.

Hooks call this on every event, so a pattern is compiled only once the text holds one of its hints.
No pattern goes back over more than a bounded stretch, so the time is linear in the text.
"""

import re
from collections.abc import Iterator

BLANK = "[REDACTED]"
# How far beyond a cut a secret is still recognised. Private keys are, at any distance.
CUT_MARGIN_CHARS = 16_384

_Span = tuple[int, int]

# Tokens that their issuers mark: the texts of which one must be present, and the token's shape.
_TOKENS = (
    (("sk-", "xai-"), r"(?:sk|xai)-[\w-]{20,}"),
    (("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), r"gh[pousr]_[A-Za-z0-9]{20,}"),
    (("github_pat_", "glpat-", "GOCSPX-"), r"(?:github_pat_|glpat-|GOCSPX-)[\w-]{20,}"),
    (("xox", "xapp-"), r"(?:xox[a-z]|xapp)-[\w-]{10,}"),
    (("AKIA", "ASIA"), r"A[KS]IA[A-Z0-9]{16}(?![A-Z0-9])"),
    (("AIza", "ya29."), r"(?:AIza|ya29\.)[\w-]{30,}"),
    (("k_live_", "k_test_", "whsec_"), r"(?:[sr]k_live|[sr]k_test|whsec)_[A-Za-z0-9]{16,}"),
    (("npm_", "hf_", "gsk_"), r"(?:npm|hf|gsk)_[A-Za-z0-9]{30,}"),
    (("shpat_", "dop_v1_"), r"(?:shpat|dop_v1)_[0-9a-f]{30,}"),
    (("pypi-Ag", "hvs.", "AGE-SECRET-"), r"(?:pypi-Ag|hvs\.|AGE-SECRET-KEY-)[\w-]{24,}"),
    (("SG.",), r"SG\.[\w-]{16,64}+\.[\w-]{16,}"),
    (("eyJ",), r"(?<![_-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*"),
    ((":AA",), r"\d{8,12}:AA[\w-]{30,}"),
    (("/api/webhooks/",), r"(?<=/api/webhooks/)\d{1,24}/[\w-]{30,}"),
    (("hooks.slack.com",), r"(?<=hooks\.slack\.com/services/)[\w/]{20,}"),
)
# A token starts a word. An escape before it, such as `\n` or `%3D`, is no part of that word.
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_COLOUR = r"\x1b\[[0-9;]{0,32}[mK]"
# Some more of one command, which may go on in the next line.
_SAME_COMMAND = r"(?:\\\r?\n|[^\n|;&]){0,256}?"

# Secrets that are known by their place: lower-case hints, and a pattern whose group is the secret.
_PLACES = (
    (
        ("://",),
        r"://[^\s:/@\[\"']{0,256}+:(?!\d*+[/?#,])"
        r"([^\s@\"']{1,1024}+(?:@[^\s@/\"']{0,64}+(?=@)){0,4})@(?!sha256:)",
    ),
    # An e-mail address as the user, and a token in the user's place.
    (("://",), r"://[\w.+-]{1,64}+@[\w.-]{1,128}+:([^\s@/\"']{1,256}+)@(?!sha256:)"),
    (("://",), r"://(?=[A-Za-z]{0,40}\d)([A-Za-z0-9]{20,256}+)@"),
    (
        ("authorization",),
        r"(?i)authorization[\\\"']{0,2} ?[:=] ?[\\\"']{0,2}(?:bearer|basic|token) "
        r"(?!(?-i:[a-z]++ [a-z]++ |authentication|YOUR_))([\w.~+/=-]{8,})",
    ),
    (("bearer ",), r"(?i)bearer (?=[\w.~+/=-]{0,40}\d)([\w.~+/=-]{16,})"),
    (
        ("curl ",),
        r"curl (?:\\\r?\n|.){0,512}?(?<=\s)(?:-u ?|--user[ =])[\"']?[^\s:]{0,128}+:([^\s\"']+)",
    ),
    (
        ("mysql", "mariadb"),
        # Not the ports of `docker run`, nor the options of `find`.
        rf"(?:mysql|mariadb){_SAME_COMMAND} -p(?!\d+:\d|(?:rint[0f]?|ath|rune|erm)\b)"
        r"[\"']?([^\s\"']+)",
    ),
    ((" login ",), rf"(?:docker|podman|az|oc) login\b{_SAME_COMMAND} -p [\"']?([^\s\"']+)"),
    (("redis-cli",), rf"redis-cli{_SAME_COMMAND} -a [\"']?([^\s\"']+)"),
    (
        ("password '", "identified by '"),
        r"(?:PASSWORD|(?i:(?:with|encrypted|login) password|identified by)) '([^'\n]{1,256})'",
    ),
    (("</password>",), r"(?i)<password>([^<\s]{1,256})</password>"),
    (("sshpass",), r"sshpass -p ?[\"']?([^\s\"']+)"),
)
_NAME_HINTS = (
    *("pass", "pwd", "secret", "token", "key", "credential", "auth", "cookie", "sig"),
    *("密码", "密钥"),
)
_KEY_HEADER = r"-----(BEGIN|END) [A-Z0-9 ]{0,32}PRIVATE KEY(?: BLOCK)?-----"
# What stands between a key's first and last lines, also when it is quoted in JSON or in a diff.
_KEY_BODY = (
    r"(?:(?:\\[nr]|[\s\"',>#+-]){0,40}?"
    r"(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{0,200}+))*+"
)
_BASE64_LINES = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=\\\r\n"


def blank_secrets(text: str) -> str:
    return blanked_part(text, 0, len(text))


def blanked_ends(text: str, max_chars: int) -> str:
    """The text without its secrets, and without its middle if it is longer than `max_chars`."""
    if len(text) <= max_chars:
        return blank_secrets(text)
    half = max_chars // 2
    start, end = blanked_part(text, 0, half), blanked_part(text, len(text) - half, len(text))
    return f"{start}\n[… {len(text) - 2 * half} characters left out …]\n{end}"


def blanked_part(text: str, start: int, end: int) -> str:
    """`text[start:end]` without its secrets, even those of which it holds only a piece."""
    offset = max(0, start - CUT_MARGIN_CHARS)
    around = text[offset : end + CUT_MARGIN_CHARS]
    spans = [(offset + first, offset + last) for first, last in _secrets_in_coloured(around)]
    pieces: list[str] = []
    at = start
    for first, last in sorted([*spans, *_private_keys(text)]):
        if first >= end or last <= at:
            continue
        if first > at or not pieces:  # Otherwise it only lengthens the blank before it.
            pieces += [text[at:first], BLANK]
        at = last
    return "".join([*pieces, text[at:end]])


def _secrets_in_coloured(text: str) -> Iterator[_Span]:
    """A terminal's colour codes may stand anywhere, so the search is made without them."""
    if "\x1b" not in text:
        yield from _secrets_in(text)
        return
    spans = list(_secrets_in(re.sub(_COLOUR, "", text)))
    if not spans:
        return
    in_codes = {at for code in re.finditer(_COLOUR, text) for at in range(*code.span())}
    places = [at for at in range(len(text)) if at not in in_codes]
    for first, last in spans:
        yield places[first], places[last - 1] + 1


def _secrets_in(text: str) -> Iterator[_Span]:
    for hints, pattern in _TOKENS:
        if any(hint in text for hint in hints):
            for found in re.finditer(_WORD_START + pattern, text, re.ASCII):
                if not _is_words(found[0]):
                    yield found.span()
    lowered = text.lower()
    for hints, pattern in _PLACES:
        if any(hint in lowered for hint in hints) and (hints != ("://",) or "@" in text):
            for found in re.finditer(pattern, text, re.ASCII):
                if not found[1].startswith(("${", "{", "<", BLANK)) and not _is_variable(found[1]):
                    yield found.span(1)
    if any(hint in lowered for hint in _NAME_HINTS):
        from lifeloop.formats.secret_values import assigned_secrets, generated_secrets

        yield from assigned_secrets(text)
        yield from generated_secrets(text)


def _is_words(token: str) -> bool:
    """Whether it is a name such as `sk-learn-compatible-estimator`, and no random string."""
    words = [word for word in token.split("-") if not (word.isdigit() and len(word) < 7)]
    return all(word.isalpha() and word.islower() and len(word) < 16 for word in words)


def _is_variable(value: str) -> bool:
    return value.startswith("$") and value[1:].isidentifier() and value.isupper()


def _private_keys(text: str) -> Iterator[_Span]:
    """The keys' bodies. Either of the lines around one may be missing, as after `head`."""
    if "PRIVATE KEY" not in text:
        return
    body = re.compile(_KEY_BODY)
    done = 0
    is_open = False
    for header in re.finditer(_KEY_HEADER, text):
        if header[1] == "BEGIN":
            found = body.match(text, header.end())
            assert found  # It can be empty.
            done = found.end()
            if is_open := bool(found[0]):
                yield header.end(), done
            continue
        between = text[done : header.start()]
        if is_open and len(between) < 200:  # The body's last line, which may be short.
            yield done, header.start()
        elif (start := done + len(between.rstrip(_BASE64_LINES))) < header.start() - 16:
            yield start, header.start()
        done, is_open = header.end(), False
