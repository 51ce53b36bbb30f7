"""Reads the days and months that people name in English, such as `14 January` or `last week`."""

import re
from contextlib import suppress
from datetime import datetime, timedelta

_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_MONTH = rf"(?P<month>{'|'.join(f'{name}|{name[:3]}' for name in _MONTHS.split())}|sept)\b\.?"
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b", r"(?:,? ?(?P<year>\d{4}))"
_FORMS = (
    r"(?P<year>\d{4})-(?P<month>\d\d)(?:-(?P<day>\d\d))?",
    rf"{_DAY} (?:of )?{_MONTH}{_YEAR}?",
    rf"{_MONTH} {_DAY}{_YEAR}?",
    rf"{_MONTH}{_YEAR}",
    rf"(?:in|during|since|of|last|early|late) {_MONTH}",
    rf"(?P<weekday>{_WEEKDAYS.replace(' ', '|')})",
    r"(?P<count>\d{1,4}|a|one|two|three|four) (?P<unit>day|week|month)s? ago",
    r"(?P<count>this|last) (?P<unit>week|month|morning|night)",
    r"(?P<count>to|yester)(?P<unit>day)",
)
_COUNTS = {"to": 0, "this": 0, "two": 2, "three": 3, "four": 4}
_UNIT_S = {"m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}

# From its start to its end, in seconds since the epoch.
Period = tuple[float, float]


def named_period(text: str, now_s: float) -> tuple[Period | None, str]:
    """The period that a text names, by this machine's time zone, and the text without it."""
    today = datetime.fromtimestamp(now_s).replace(hour=0, minute=0, second=0, microsecond=0)
    for form in _FORMS:
        if found := re.search(rf"(?i)(?<![\w/.-]){form}(?![\w/-]|\.\w)", text):
            with suppress(ValueError, OverflowError, OSError):  # There is no such day.
                parts = {name: part.lower() for name, part in found.groupdict().items() if part}
                start, end = _by_name(parts, today) if "month" in parts else _ago(parts, today)
                rest = f"{text[: found.start()]} {text[found.end() :]}"
                return (start.timestamp(), end.timestamp()), rest
    return None, text


def start_of(text: str, now_s: float) -> float | None:
    """The time that an age such as `7d`, an ISO time or a named day stands for."""
    if age := re.fullmatch(r"(\d{1,6}) ?(m(?:in)?|h(?:our)?|d(?:ay)?|w(?:eek)?)s?", text.lower()):
        return now_s - int(age[1]) * _UNIT_S[age[2][0]]
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromisoformat(text).timestamp()
    period, rest = named_period(f"since {text}", now_s)
    return period[0] if period and set(rest.lower().split()) <= {"since", "last"} else None


def _by_name(parts: dict[str, str], today: datetime) -> tuple[datetime, datetime]:
    """Without a year, it is the last such day or month that has begun."""
    month, day = parts["month"], int(parts.get("day", 1))
    names = [name[:3] for name in _MONTHS.split()]
    number = int(month) if month.isdecimal() else names.index(month[:3]) + 1
    year = int(parts.get("year", today.year - ((number, day) > (today.month, today.day))))
    start = datetime(year, number, day)
    return start, start + timedelta(1) if "day" in parts else _month_after(start, 1)


def _ago(parts: dict[str, str], today: datetime) -> tuple[datetime, datetime]:
    if "weekday" in parts:
        count, unit = (today.weekday() - _WEEKDAYS.split().index(parts["weekday"])) % 7 or 7, "day"
    else:
        word, unit = parts["count"], parts["unit"]
        count = int(word) if word.isdecimal() else _COUNTS.get(word, 1)
    if unit == "month":
        return _month_after(today, -count), _month_after(today, 1 - count)
    days = 7 if unit == "week" else 1
    start = today - timedelta(count * days + (today.weekday() if unit == "week" else 0))
    return start, start + timedelta(days)


def _month_after(day: datetime, count: int) -> datetime:
    years, month = divmod(day.month - 1 + count, 12)
    return datetime(day.year + years, month + 1, 1)
