"""Verdicts as text for a person, and as JUnit XML for a CI system."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from msgspec import Struct

from lifeloop_conformance.fixtures import Case, DoorName, Origin
from lifeloop_conformance.replay import Failure

MAX_SHOWN_CHARS = 2000
_MAX_SUMMARY_PART_CHARS = 200
_LONG_BASE64 = re.compile(r"[A-Za-z0-9+/]{400,}=*")


class Run(Struct):
    """One case through one door."""

    suite: str
    origin: Origin
    case: Case
    door: DoorName

    @property
    def name(self) -> str:
        return f"{self.suite}/{self.case.name}"

    def __str__(self) -> str:
        return _printable(f"{self.name} [{self.door}]")


class Verdict(Struct):
    run: Run
    failure: Failure | None
    took_s: float


def as_text(verdict: Verdict) -> str:
    if not verdict.failure:
        return f"ok   {verdict.run}"
    return "\n     ".join([f"FAIL {verdict.run}", *_details(verdict.failure)])


def as_junit(verdicts: list[Verdict]) -> bytes:
    root = Element("testsuites", _totals(verdicts), name="lifeloop-conformance")
    for suite_name in dict.fromkeys(verdict.run.suite for verdict in verdicts):
        own = [verdict for verdict in verdicts if verdict.run.suite == suite_name]
        classname = _printable(suite_name)
        suite = SubElement(root, "testsuite", _totals(own), name=classname)
        for verdict in own:
            name = _printable(f"{verdict.run.case.name} [{verdict.run.door}]")
            time = f"{verdict.took_s:.3f}"
            case = SubElement(suite, "testcase", classname=classname, name=name, time=time)
            if verdict.failure:
                failure = SubElement(case, "failure", message=_summary(verdict.failure))
                failure.text = "\n".join(_details(verdict.failure))
    indent(root)
    document: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _totals(verdicts: list[Verdict]) -> dict[str, str]:
    return {
        "tests": str(len(verdicts)),
        "failures": str(sum(verdict.failure is not None for verdict in verdicts)),
        "errors": "0",
        "time": f"{sum(verdict.took_s for verdict in verdicts):.3f}",
    }


def _details(failure: Failure) -> list[str]:
    parts = {"request": failure.request or "none yet", "expected": failure.expected}
    lines = [f"{name + ':':10}{_shown(text)}" for name, text in (parts | failure.actual).items()]
    return [f"at {_shown(failure.step)}", *lines]


def _summary(failure: Failure) -> str:
    """What differed, on the one line that a CI system lists."""
    parts = {"expected": failure.expected} | failure.actual
    shown = [f"{name}: {_shown(text, _MAX_SUMMARY_PART_CHARS)}" for name, text in parts.items()]
    return " | ".join([f"at {_shown(failure.step)}", *shown])


def _shown(text: str, max_chars: int = MAX_SHOWN_CHARS) -> str:
    """Blobs are cut first, so that the fields after them are still seen."""
    text = _LONG_BASE64.sub(lambda blob: _cut(blob[0], 40), text)
    return _printable(_cut(text, max_chars)) or "(empty)"


def _cut(text: str, max_chars: int) -> str:
    return text if len(text) <= max_chars else f"{text[:max_chars]}... ({len(text)} characters)"


def _printable(text: str) -> str:
    """Escape controls, which a terminal obeys and XML forbids."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
