"""Blanks well-known kinds of secret in text, and leaves every other character as it was.

A secret is known by its shape (`secret_shapes`), its name (`secret_values`) or its place (here).
Hooks call this on every event, so a pattern is compiled only once the text holds one of its hints.
No pattern goes back over more than a bounded stretch, so the time is linear in the text.
"""

import re
from collections.abc import Iterator

from lifeloop.formats.secret_shapes import marked_tokens

BLANK = "[REDACTED]"
# How far beyond a cut a secret is still recognised. Private keys are, at any distance.
_CUT_MARGIN_CHARS = 16_384
# How far before its line the name or the command that marks a secret may stand.
_LEAD_CHARS = 600

_Span = tuple[int, int]

_COLOUR = r"\x1b\[[0-9;]{0,32}[mK]"
# Some more of one command, which may go on in the next line.
_SAME_COMMAND = r"(?:\\\r?\n|[^\n|;&]){0,256}?"
_ARGUMENT = r"[\"']?([^\s\"']+)"
# Not the ports of `docker run`, nor the options of `find`.
_MYSQL = rf"{_SAME_COMMAND} -p(?!\d+:\d|(?:rint[0f]?|ath|rune|erm)\b){_ARGUMENT}"
_WEBHOOK_PATH = (
    r"(?=[\w@/-]{0,128}?(?<![\w-])(?=[\w-]{0,64}\d[A-Za-z]{1,12}\d)\w{20})(?!.{0,64}commit/)"
    r"([\w@/-]++)(?!\.\w)"
)

# Secrets that are known by their place. Under a hint that rules out most text stand a second hint
# and a pattern whose group is the secret. Hints are in lower case.
_PLACES = {
    "@": (
        (
            "://",
            r"://[^\s:/@\[\"']{0,256}+:(?!\d*+[/?#,])"
            r"([^\s@\"']{1,1024}+(?:@[^\s@/\"']{0,64}+(?=@)){0,4})@(?!sha256:)",
        ),
        # An e-mail address as the user, and a token in the user's place.
        ("://", r"://[\w.+-]{1,64}+@[\w.-]{1,128}+:([^\s@/\"']{1,256}+)@(?!sha256:)"),
        ("://", r"://(?=[A-Za-z]{0,40}\d)([A-Za-z0-9]{20,256}+)@"),
        ("@tcp(", r"\w:(?!//)([^\s:@\"']{1,256}+)@tcp\("),
    ),
    " -": (
        (
            "curl ",
            r"curl (?:\\\r?\n|.){0,512}?(?<=\s)(?:-u ?|--user[ =])[\"']?[^\s:]{0,128}+:([^\s\"']+)",
        ),
        ("mysql", f"mysql{_MYSQL}"),
        ("mariadb", f"mariadb{_MYSQL}"),
        (" login ", rf"(?:docker|podman|az|oc) login\b{_SAME_COMMAND} -p {_ARGUMENT}"),
        ("redis-cli", rf"redis-cli{_SAME_COMMAND} -a {_ARGUMENT}"),
        ("sshpass", rf"sshpass -p ?{_ARGUMENT}"),
        ("gh secret set", rf"gh secret set{_SAME_COMMAND} (?:-b|--body)[ =]{_ARGUMENT}"),
        ("sudo -s", r"""echo ["']?([^\s"'|]{1,256}+)["']? ?\| ?sudo -S"""),
    ),
    "hook": (
        ("hooks.slack.com", r"hooks\.slack\.com/(?:services|workflows|triggers)/([\w/+]{20,})"),
        ("hooks.zapier.com", r"hooks\.zapier\.com/hooks/catch/(\d+/\w+)"),
        ("/api/webhooks/", r"/api/webhooks/(\d{1,24}/[\w-]{30,})"),
        (".office.com/webhook", r"\.office\.com/webhook(?:b2)?/([\w@/-]{40,})"),
        # Any other service's, if its path has a part that a machine made up.
        ("://", rf"://[\w.:-]{{1,128}}+/(?:[\w-]{{1,32}}+/){{0,3}}(?:web)?hooks?/{_WEBHOOK_PATH}"),
    ),
    "contribsys": (("", r"""CONTRIBSYS__COM["']?[=: ]{1,3}["']?([0-9a-f]{8}:[0-9a-f]{8})"""),),
    "ifttt.com": (("", r"/with/key/([\w-]{16,})"),),
    "'": (
        (
            "password '",
            r"(?:PASSWORD|(?i:(?:with|encrypted|login) password)) '([^'\n]{1,256})'",
        ),
        ("identified by '", r"(?i)identified by '([^'\n]{1,256})'"),
    ),
    "</": (
        ("</password>", r"(?i)<password>([^<\s]{1,256})</password>"),
        ("", r"(?i)<\w{0,24}(?:apikey|api_key|secret|token)>(?=[^<]{0,64}\d)([\w+/=-]{16,256})</"),
    ),
    "authorization": (
        (
            "",
            r"(?i)authorization[\\\"']{0,2} ?[:=] ?[\\\"']{0,2}(?:bearer|basic|token) "
            r"(?!(?-i:[a-z]++ [a-z]++ |authentication|YOUR_))([\w.~+/=-]{8,})",
        ),
    ),
    "bearer ": (("", r"(?i)bearer (?=[\w.~+/=-]{0,40}\d)([\w.~+/=-]{16,})"),),
}
# Every name of a secret holds one of these.
_NAME_STEMS = ("pass", "pw", "secret", "token", "key", "cred", "auth", "cookie", "sig", "session=")
_OTHER_NAME_STEMS = ("密码", "密钥", "비밀번호", "パスワード", "contraseña", "senha", "пароль")
# Lower case for ASCII alone, which moves no character.
_LOWER = {code: code + 32 for code in range(ord("A"), ord("Z") + 1)}

_KEY_HEADER = r"-----(BEGIN|END) [A-Z0-9 ]{0,32}PRIVATE KEY(?: BLOCK)?-----"
# What stands between a key's first and last lines, also when it is quoted in JSON or in a diff.
_KEY_BODY = (
    r"(?:(?:\\[nr]|[\s\"',>#+-]){0,40}?"
    r"(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{0,200}+))*+"
)
_BASE64_LINES = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=\\\r\n"
_MANIFEST_DATA = r"(?m)^( {0,16})(?:data|stringData):\r?\n((?:\1 .*+\n?)++)"
_MANIFEST_VALUE = r"(?m)^ ++[\w.-]++: ++[\"']?([^\s\"'{$<|>][^\s\"']*+)"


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
    offset, limit = (0, end) if end - start >= len(text) else _lines_around(text, start, end)
    spans = [(offset + first, offset + last) for first, last in _in_coloured(text[offset:limit])]
    if "PRIVATE KEY" in text:
        spans += _private_keys(text)
    if "kind: Secret" in text:
        spans += _kubernetes_secrets(text)
    pieces: list[str] = []
    at = start
    for first, last in sorted(spans):
        if first >= end or last <= at:
            continue
        if first > at or not pieces:  # Otherwise it only lengthens the blank before it.
            pieces += [text[at:first], BLANK]
        at = last
    return "".join([*pieces, text[at:end]])


def _lines_around(text: str, start: int, end: int) -> _Span:
    """What must be read to find the secrets in a part: its whole lines, and a lead."""
    earliest, latest = max(0, start - _CUT_MARGIN_CHARS), end + _CUT_MARGIN_CHARS
    first = max(earliest, text.rfind("\n", earliest, start) - _LEAD_CHARS)
    line_end = text.find("\n", end, latest)
    return first, latest if line_end < 0 else line_end + 1


def _in_coloured(text: str) -> list[_Span]:
    """A terminal's colour codes may stand anywhere, so the search is made without them."""
    if "\x1b" not in text:
        return _secrets_in(text)
    spans = _secrets_in(re.sub(_COLOUR, "", text))
    places = {}
    codes = re.finditer(_COLOUR, text)
    code, skipped = next(codes, None), 0
    for at in sorted({at for first, last in spans for at in (first, last - 1)}):
        while code and code.start() <= at + skipped:
            skipped += len(code[0])
            code = next(codes, None)
        places[at] = at + skipped
    return [(places[first], places[last - 1] + 1) for first, last in spans]


def _secrets_in(text: str) -> list[_Span]:
    spans = list(marked_tokens(text))
    lowered = text.lower()
    if len(lowered) != len(text):
        lowered = text.translate(_LOWER)
    for first_hint, places in _PLACES.items():
        if first_hint in lowered:
            for hint, pattern in places:
                if hint in lowered:
                    found = re.finditer(pattern, text, re.ASCII)
                    spans += [each.span(1) for each in found if not _stands_for_one(each[1])]
    if stems := [stem for stem in _NAME_STEMS + _OTHER_NAME_STEMS if stem in lowered]:
        from lifeloop.formats.secret_values import named_secrets

        spans += named_secrets(text, lowered, stems)
    return spans


def _stands_for_one(value: str) -> bool:
    is_variable = value.startswith("$") and value[1:].isidentifier() and value.isupper()
    return is_variable or value.startswith(("${", "$(", "{", "<", "%s", BLANK))


def _private_keys(text: str) -> Iterator[_Span]:
    """The keys' bodies. Either of the lines around one may be missing, as after `head`."""
    body = re.compile(_KEY_BODY)
    done = 0
    is_open = False
    for header in re.finditer(_KEY_HEADER, text):
        if header.start() < done and header[1] == "BEGIN":  # It stands in the last body's comment.
            continue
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
        done, is_open = max(done, header.end()), False


def _kubernetes_secrets(text: str) -> Iterator[_Span]:
    """The values in each YAML document that is a Secret, whatever they are named."""
    value = re.compile(_MANIFEST_VALUE)
    start = 0
    for document in text.split("\n---"):
        if re.search(r"kind: Secret\b", document):
            for data in re.finditer(_MANIFEST_DATA, document):
                for found in value.finditer(document, *data.span(2)):
                    yield start + found.start(1), start + found.end(1)
        start += len(document) + len("\n---")
