"""Finds the tokens that their issuers mark with a prefix, such as `ghp_` or `AKIA`.

Every such token has a long word, and most text has few. So prefixes are sought only around those.
"""

import re
from collections.abc import Iterator

# The prefixes, with spaces between, and what follows any of them.
_SHAPES = {
    "sk- xai- github_pat_ GOCSPX- GR1348941 HRKU- tk-us- xkeysib- PMAK- NRAK- NRII-"
    " gldt- glft- glcbt- glffct- glimt- glagent- gloas- glptt- glsoat- glsa_ pypi-Ag hvs. hvb."
    " AGE-SECRET-KEY- sha256~ sq0atp- sq0csp- fo1_ sgp_ lsv2_"
    " sb_secret_ nvapi- tskey-": r"[\w-]{20,}",
    "glpat- glrt- pscale_tkn_ pscale_oauth_ pscale_pw_ dt0c01. ya29. dnkey- fio-u- duffel_live_"
    " duffel_test_ tfp_": r"[\w=.-]{19,}[\w=-]",
    "ghp_ gho_ ghu_ ghs_ ghr_ LTAI": r"[A-Za-z0-9]{20,}",
    "sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ rk_prod_ whsec_ sm_aat_ sm_pat_ sm_sat_": (
        r"[A-Za-z0-9]{16,}"
    ),
    "npm_ hf_ api_org_ gsk_ r8_ pplx- p8e- ico- lin_api_ ntn_ pnu_ rdme_ phx_ sbp_ dp.pt. dp.st."
    " AKCp cmVmd EZAK EZTK CLOJARS_ EAAM EAAC": r"[A-Za-z0-9]{30,}",
    "shpat_ shpca_ shppa_ shpss_ dop_v1_ doo_v1_ dor_v1_ dapi pul- rubygems_ sntryu_ squ_ sqp_ sqa_"
    " shippo_live_ shippo_test_ s-s4t2ud- s-s4t2af-": r"[0-9a-fA-F]{32,}",
    "ops_eyJ eyJrIjoi ZXlK ABSK bedrock-api-key- glc_ fm1a_ fm1r_ fm2_ sntrys_ ATATT3": (
        r"[\w+/=-]{32,}"
    ),
    "AIza AQVN": r"[\w-]{30,}",
    "xoxa- xoxb- xoxc- xoxd- xoxe- xoxo- xoxp- xoxr- xoxs- xapp- FLWSECK- FLWSECK_TEST-": (
        r"[\w-]{10,}"
    ),
    "AKIA ASIA ABIA ACCA": r"[A-Z0-9]{16}(?![A-Z0-9])",
    "eyJ": r"(?<![_-]eyJ)[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",
    "SG.": r"[\w-]{16,64}+\.[\w-]{16,}",
    "SK": r"[0-9a-fA-F]{32}\b",
    "API-": r"[A-Z0-9]{26}\b",
    "A3-": r"[A-Z0-9]{6}(?:-[A-Z0-9]{5,11}){4,5}\b",
    "EAAA": r"(?!AA)[\w-]{60}(?![\w+/=-])",
    "4b1d": r"(?![0-9a-f]{38})[A-Za-z0-9]{38}\b",
    "v1.0-": r"[0-9a-f]{24}-[0-9a-f]{100,}",
    "pat": r"[A-Za-z0-9]{14}\.[0-9a-f]{64}",
    "pat. sat.": r"[\w-]{22}\.[A-Za-z0-9]{24}\.[A-Za-z0-9]{20}",
}
# A token starts a word. An escape before it, such as `\n` or `%3D`, is no part of that word.
_AT_WORD_START = r"{0}(?:(?<![A-Za-z0-9]{0})|(?<=\\[nrt]{0})|(?<=%[0-9A-F]{{2}}{0}))"
_TAILS = {prefix: tail for prefixes, tail in _SHAPES.items() for prefix in prefixes.split()}
# Tokens whose mark is not at their start.
_MARKED_WITHIN = {
    ":AA": r"(?<!\d)\d{8,12}:AA[\w-]{30,}",
    "Q~": r"(?<![\w~.])[\w~.]{3}\dQ~[\w~.-]{31,34}(?![\w~.-])",
    ".atlasv1.": r"\b[A-Za-z0-9]{14}\.atlasv1\.[\w=-]{60,}",
    ".acc": r"\b[a-z]{2,8}_[A-Za-z0-9]{5,30}\.[A-Za-z0-9]{4,6}\.acc[_-][\w-]{10,32}\.[\w+/=-]{30,}",
    "|": r"\b\d{15,16}\|(?:[\w-]{27}|[0-9a-f]{32})(?![\w-])",
    "_mmk": r"\b[A-Za-z0-9]{6}_[A-Za-z0-9]{29}_mmk\b",
}
_HINTS = (*_TAILS, *_MARKED_WITHIN)

_LONG_WORD = b"w" * 18
# A word of these alone is a name or a ruled line, unless it ends in a long row of letters.
_PLAIN_CHARS = "abcdefghijklmnopqrstuvwxyz_-+=~"
# How far before its long word a token may begin.
_LEAD_CHARS = 20
# Makes a `w` of each character that a token is made of, and a space of any other.
_MASK = bytes(
    ord("w" if code < 128 and (chr(code).isalnum() or chr(code) in "_-+=~") else " ")
    for code in range(256)
)


def marked_tokens(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each token of a known shape."""
    long_words = _long_words(text)
    if not long_words:
        return
    for hint in [hint for hint in _HINTS if hint in long_words]:
        pattern = _MARKED_WITHIN.get(hint) or _AT_WORD_START.format(re.escape(hint)) + _TAILS[hint]
        for found in re.finditer(pattern, text, re.ASCII):
            if not _is_words(found[0].removeprefix(hint)):
                yield found.span()


def _long_words(text: str) -> str:
    """Each long word, with enough of what stands before it to hold a prefix."""
    mask = text.encode("ascii", "replace").translate(_MASK) + b" "
    words = []
    end = 0
    while (start := mask.find(_LONG_WORD, end)) >= 0:
        end = mask.find(b" ", start)
        if text[start:end].strip(_PLAIN_CHARS) or text[end - len(_LONG_WORD) : end].isalpha():
            words.append(text[max(0, start - _LEAD_CHARS) : end])
    return " ".join(words)


def _is_words(tail: str) -> bool:
    """Whether it is a name, as in `sk-1234-fix-the-importer-v2`, and no random string."""
    return all(
        len(word) < 4
        or (word.isdigit() and len(word) < 7)
        or (len(word) < 16 and word.rstrip("0123456789").isalpha() and word[1:].islower())
        for word in tail.replace("_", "-").split("-")
    )
