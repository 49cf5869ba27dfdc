"""The two kinds of call that pack a corpus. Each holds a bounded number of values."""

from collections.abc import Sequence

import numpy as np

from tsloom.corpus.files import Names, batches_of, listed_series, names_in, naming
from tsloom.corpus.long_rows import Spill, rows_of, series_in, spill
from tsloom.corpus.pieces import Packer, Rules
from tsloom.lake.storage import Location

SPILLS = "spills"  # a folder that lasts until the corpus is packed
VALUES_PER_CALL = 2**23


def read_files(
    folder: Location, files: Sequence[Location], first: int, given: Names, rules: Rules
) -> tuple[Packer, list[Spill]]:
    """Series that are one row each are packed. Long rows are spilled. `first` numbers the files."""
    packer, spills = Packer(folder, f"a{first:06d}", rules), list[Spill]()

    def write(rows: list[np.ndarray], source: int) -> None:
        if rows:
            spills.append(spill(rows, folder / SPILLS / f"{first}-{len(spills)}", source))
            rows.clear()

    for number, file in enumerate(files, first):
        waiting, done = list[np.ndarray](), 0
        with naming(file):
            for batch in batches_of(file):
                names, is_list = names_in(batch.schema, given)
                if is_list:
                    for series in listed_series(batch, names.values):
                        packer.add(series)
                    continue
                waiting.append(rows_of(batch, names, file, done))
                done += len(batch)
                if sum(one.nbytes for one in waiting) >= 8 * VALUES_PER_CALL:
                    write(waiting, number)
        write(waiting, number)
    return packer.close(), spills


def join_rows(folder: Location, number: int, spills: Sequence[Spill], rules: Rules) -> Packer:
    packer = Packer(folder, f"b{number:06d}", rules)
    for series in series_in(spills):
        packer.add(series)
    return packer.close()
