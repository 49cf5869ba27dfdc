"""What a user can tell the reader of files. Importing this is cheap: it needs no polars."""

from dataclasses import dataclass

from tsloom.checks import check_choice

DATE_ORDERS = ("day-first", "month-first", "year-first")
DECIMAL_MARKS = (".", ",")
DUPLICATES = ("first", "last", "mean", "sum")
NONE = "none"  # as a column or a frequency: the file has none, so do not look for one


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the flag of the same name. Left at its default, the reader works it out."""

    time: str | None = None  # the time column, or "none"
    id_columns: tuple[str, ...] = ()  # the columns that name a row's series, or ("none",)
    date_order: str | None = None  # one of DATE_ORDERS
    decimal: str | None = None  # one of DECIMAL_MARKS
    duplicates: str | None = None  # one of DUPLICATES: how rows of the same time become one
    missing: tuple[str, ...] = ()  # further codes for a missing value, such as "-9999"
    sheet: str | None = None  # a workbook's sheet: its name, or its number from 1
    frequency: str | None = None  # as pandas spells it, or "none" for one step a row
    time_zone: str | None = None  # such as "Europe/Berlin": the clock that the times are on

    def __post_init__(self) -> None:
        for name in ("id_columns", "missing"):  # a bare string must not be read letter by letter
            given = getattr(self, name)
            items = [given] if isinstance(given, str | int | float) else given or ()
            object.__setattr__(self, name, tuple(map(str, items)))
        for flag, value, choices in (
            ("--date-order", self.date_order, DATE_ORDERS),
            ("--decimal", self.decimal, DECIMAL_MARKS),
            ("--duplicates", self.duplicates, DUPLICATES),
        ):
            if value is not None:
                check_choice(flag, value, choices)


WORK_IT_OUT = ReadOptions()
