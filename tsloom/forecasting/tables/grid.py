"""A table's cells as text, whatever format they came from."""

from dataclasses import dataclass, replace

import polars as pl


@dataclass(frozen=True)
class Grid:
    cells: pl.DataFrame  # stripped text, "" when empty
    lines: pl.Series  # each row's line in the file, from 1
    widths: pl.Series  # each row's number of cells in the file
    separator: str
    warnings: list[str]  # shared by every grid that is cut from this one

    def keep(self, rows: pl.Series) -> "Grid":
        return replace(
            self,
            cells=self.cells.filter(rows),
            lines=self.lines.filter(rows),
            widths=self.widths.filter(rows),
        )

    def warn(self, rows: pl.Series, shown: pl.Series, problem: str) -> None:
        """One sentence for all the rows, so that a long file cannot flood the terminal."""
        if rows.any():
            first, *others = self.lines.filter(rows)
            more = ", ".join(map(str, others[:5])) + (" and others" if others[5:] else "")
            also = f" ({len(others):,} more like it, on line {more})" if others else ""
            self.warnings.append(f"Line {first}: {shown.filter(rows)[0][:60]!r} {problem}{also}.")

    def row_text(self) -> pl.Series:
        joined = pl.concat_str(pl.all(), separator=self.separator)
        return self.cells.select(joined).to_series().str.strip_chars(self.separator)
