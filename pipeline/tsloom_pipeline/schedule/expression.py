"""A cron expression, read as Debian's cron reads it, and the times at which it fires."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from typing import cast

from cronsim import CronSim, CronSimError

from tsloom.errors import InputError

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_FORM = 'Give minute, hour, day, month and weekday in quotes, as in --cron "0 2 * * *".'
_TERM = r"([0-9]+|[A-Z]{3})(-([0-9]+|[A-Z]{3}))?(/[0-9]+)?"
_READABLE = re.compile(rf"\*(/[0-9]+)?|{_TERM}(,{_TERM})*")
_PORTABLE = re.compile(r"\*(/[0-9]+)?|[0-9]+(-[0-9]+(/[0-9]+)?)?")

Values = tuple[int, ...] | None  # None: every value


@dataclass(frozen=True)
class Expression:
    text: str  # in the spelling that every cron and Kubernetes accept
    minutes: Values
    hours: Values
    days: Values
    months: Values
    weekdays: Values  # Sunday is 0
    either_day: bool  # whether one of `days` and `weekdays` is enough

    @classmethod
    def parse(cls, given: str) -> "Expression":
        fields = _NICKNAMES.get(given.strip().lower(), given).upper().split()
        if len(fields) != 5:
            raise InputError(f"--cron {given!r} does not have five fields. {_FORM}")
        for field in fields:
            if not _READABLE.fullmatch(field):
                raise InputError(
                    f"Not every cron can read the {field!r} in --cron. "
                    "Use *, numbers, names, ranges, lists and steps, as in 0 */6 * * MON-FRI."
                )
        never = f"--cron {given!r} never fires: none of those months has that day. Choose another."
        try:
            read = CronSim(" ".join(fields), datetime(2000, 1, 1))
            next(read)
        except StopIteration:
            raise InputError(never) from None
        except CronSimError as error:
            if "day-of-month" in str(error) and fields[2] in ("30", "31", "30,31", "30-31"):
                raise InputError(never) from None
            raise InputError(f"--cron {given!r}: {error}. {_FORM}") from None

        days = _values(read.days, 31)
        weekdays = _values({day % 7 for day in cast(set[int], read.weekdays)}, 7)
        if not read.day_and and not (days and weekdays):  # "these days, or any" is any
            days = weekdays = None
        values = (_values(read.minutes, 60), _values(read.hours, 24), days)
        values_of_year = (_values(read.months, 12), weekdays)
        if "7" in fields[4] and "*" not in fields[4]:  # Kubernetes knows Sunday only as 0
            fields[4] = ""
        text = " ".join(map(_spelling, fields, (*values, *values_of_year)))
        return cls(text, *values, *values_of_year, either_day=bool(days) and not read.day_and)

    def explain(self) -> str:
        return CronSim(self.text, datetime(2000, 1, 1)).explain()

    def cron_firings(self, now: datetime) -> Iterator[datetime]:
        """A cron daemon makes up for a fixed time that the clock skips, and never repeats one."""
        return (at for at in CronSim(self.text, now) if at.timestamp() > now.timestamp())

    def clock_firings(self, now: datetime) -> Iterator[datetime]:
        """Whenever the clock shows a matching time. A seconds field turns cron's rules off."""
        return CronSim(f"0 {self.text}", now)

    def clock_changes(self, now: datetime) -> tuple[datetime | None, datetime | None]:
        """The first firing within a year that the clock skips, and the first that it repeats."""
        skipped = repeated = None
        day = timedelta(days=1)
        for start in (now + day * count for count in range(366)):
            if start.utcoffset() == (start + day).utcoffset():
                continue
            for at in self._wall_times(start - day, start + day):
                # Both folds give one instant, unless the clock skips or repeats that time.
                gap = at.astimezone(UTC) - at.replace(fold=1).astimezone(UTC)
                if at > now and gap > timedelta(0):
                    skipped = skipped or at
                elif at > now and gap:
                    repeated = repeated or at
        return skipped, repeated

    def _wall_times(self, start: datetime, end: datetime) -> Iterator[datetime]:
        naive = CronSim(self.text, start.replace(tzinfo=None))
        return takewhile(lambda at: at <= end, (at.replace(tzinfo=start.tzinfo) for at in naive))


def listed(values: Iterable[int], separator: str = ",") -> str:
    return separator.join(f"{value:02}" for value in values)


def _values(chosen: set[int], count: int) -> Values:
    return None if len(chosen) == count else tuple(sorted(chosen))


def _spelling(field: str, values: Values) -> str:
    if values is None:
        return "*"
    return field if _PORTABLE.fullmatch(field) else ",".join(map(str, values))
