"""The stage that packs a corpus. Ray tasks read its files, and the driver only their listing."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from tsloom.corpus.listing import Listing
from tsloom.errors import InputError
from tsloom.lake.layout import Published
from tsloom.lake.manifest import FileRecord
from tsloom.series.families.corpus import Corpus
from tsloom.series.trained_rows import TrainedRows
from tsloom.suites.tasks.stored import StoredTask
from tsloom.suites.tasks.validation import held_out_starts
from tsloom.training.cost import Cost
from tsloom_tasks.cluster.fan_out import as_finished
from tsloom_tasks.stage import CARD, Attempt, Output, Stage

if TYPE_CHECKING:
    from tsloom.corpus.long_rows import Spill
    from tsloom.corpus.pieces import Packer

REAL_ROWS = "trained_rows.bin"
_BYTES_PER_CALL = 2**24
_BYTES_PER_VALUE = 3  # in a file, roughly


@dataclass(frozen=True)
class PackSpec:
    files: Listing
    columns: tuple[str, ...]
    id_column: tuple[str, ...]
    time_column: str | None
    most_steps: int
    validation: float
    tested: tuple[StoredTask, ...]  # whose windows are cut off
    validated: tuple[StoredTask, ...]


@dataclass(frozen=True, eq=False)
class Pack(Stage[PackSpec]):
    section: str = "data.families.corpus"  # of the config, for messages

    kind = "generate"
    revision = 1
    exact = True

    @property
    def cost(self) -> Cost:
        return Cost(4 * self.spec.files.size // _BYTES_PER_VALUE)

    def run(self, attempt: Attempt) -> Output:
        from tsloom.corpus.pieces import MOST_MARKED, TRAIN, VALIDATION

        for name in attempt.folder.children():  # an earlier attempt's
            (attempt.folder / name).remove()
        tally, pieces, marks = Counter[str](), [], list[TrainedRows]()
        for packer in self._packers(attempt):
            tally += packer.tally
            pieces += packer.pieces
            marks += packer.marks
            if tally["variates"] > MOST_MARKED:
                marks.clear()
        notes = _notes(self.spec.files.count, tally, bool(marks))
        if not (tally[TRAIN] and tally[VALIDATION]):
            raise InputError(f"{self.section} has too few usable series. {' '.join(notes[:2])}")
        pieces.sort(key=lambda piece: piece.file.name)
        files = [
            *(piece.file for piece in pieces),
            FileRecord.write(attempt.folder, CARD, "\n\n".join(notes).encode() + b"\n"),
            FileRecord.write(attempt.folder, REAL_ROWS, TrainedRows.joined(marks).packed),
        ]
        weights = [piece.weight for piece in pieces]
        return Output(
            files, {"metrics": dict(sorted(tally.items())), "notes": notes, "weights": weights}
        )

    def _packers(self, attempt: Attempt) -> Iterator["Packer"]:
        import ray

        from tsloom.corpus import long_rows, packing
        from tsloom.corpus.files import Names
        from tsloom.corpus.pieces import Rules

        spec, folder, listing = self.spec, attempt.folder, self.spec.files
        tests = held_out_starts(spec.tested, spec.validated)
        rules = Rules(spec.most_steps, spec.validation, tests, listing.size // _BYTES_PER_VALUE)
        shared, names = ray.put(rules), Names(spec.columns, spec.id_column, spec.time_column)
        each = max(1, min(256, _BYTES_PER_CALL * listing.count // max(listing.size, 1)))
        starts, spills = range(0, listing.count, each), list["Spill"]()
        calls = ((folder, listing.files[n : n + each], n, names, shared) for n in starts)
        for _, (packer, own) in as_finished(
            packing.read_files, calls, len(starts), attempt.advance
        ):
            spills += own
            yield packer
        spills.sort(key=lambda one: one.place.parts)
        shares = list(long_rows.shares(spills, packing.VALUES_PER_CALL))
        joins = ((folder, number, share, shared) for number, share in enumerate(shares))
        for _, packer in as_finished(packing.join_rows, joins, len(shares), attempt.advance):
            yield packer
        (folder / packing.SPILLS).remove()


def _notes(files: int, tally: Mapping[str, int], is_marked: bool) -> list[str]:
    from tsloom.corpus.pieces import CUT, REASONS, USED, VALIDATION

    left_out = [f"{tally[name]:,} that {reason}" for name, reason in REASONS.items() if tally[name]]
    notes = [
        f"{files:,} files gave {tally[USED]:,} usable series, with {tally['values']:,} values.",
        f"Series left out: {', '.join(left_out) or 'none'}.",
        f"The end or the whole of {tally[VALIDATION]:,} series is kept for validation.",
    ]
    if tally[CUT]:
        notes.append(f"{tally[CUT]:,} series were cut off where a task's windows begin.")
    if not is_marked:
        notes.append("It is too large for a model to record its rows. Keep later tests out of it.")
    return notes


def attached(family: Corpus, packed: Published, split: str) -> Corpus:
    from tsloom.corpus.pieces import read_piece

    pieces = zip(packed.manifest.files, packed.manifest.details["weights"], strict=False)
    files, weights = zip(*(one for one in pieces if one[0].name.startswith(split)), strict=True)
    return family.holding(partial(read_piece, packed.folder, files), weights)


def corpus_rows(data: Published) -> TrainedRows:
    """Of a packed corpus, or of a data set that draws on some."""
    files = (file for file in data.manifest.files if file.name == REAL_ROWS)
    return TrainedRows(b"".join(file.read(data.folder) for file in files))
