"""The public benchmark files: where each comes from, its checksum, and who made it."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from tsloom.checks import suggestion
from tsloom.errors import InputError

DEFAULT_DATA_DIR = "data"


@dataclass(frozen=True)
class BenchmarkFile:
    file_name: str
    sha256: str
    url: str | None  # None where the source must be unzipped or converted first
    credit: str  # the makers and the licence

    @property
    def name(self) -> str:
        return PurePath(self.file_name).stem


_GITHUB = "https://raw.githubusercontent.com"
_ETT = f"{_GITHUB}/zhouhaoyi/ETDataset/1d16c8f4f943005d613b5bc962e9eeb06058cf07/ETT-small"
_ETT_CREDIT = (
    "Haoyi Zhou and colleagues (Informer, AAAI 2021), with Beijing Guowang Fuda Science & "
    "Technology Development Company. Licence: CC BY-ND 4.0."
)
_FILES = (
    BenchmarkFile(
        "ETTh1.csv",
        "f18de3ad269cef59bb07b5438d79bb3042d3be49bdeecf01c1cd6d29695ee066",
        f"{_ETT}/ETTh1.csv",
        _ETT_CREDIT,
    ),
    BenchmarkFile(
        "ETTh2.csv",
        "a3dc2c597b9218c7ce1cd55eb77b283fd459a1d09d753063f944967dd6b9218b",
        f"{_ETT}/ETTh2.csv",
        _ETT_CREDIT,
    ),
    BenchmarkFile(
        "ETTm1.csv",
        "6ce1759b1a18e3328421d5d75fadcb316c449fcd7cec32820c8dafda71986c9e",
        f"{_ETT}/ETTm1.csv",
        _ETT_CREDIT,
    ),
    BenchmarkFile(
        "national_illness.csv",
        "93601f64d2566dc796ca4305adad8b8560c2db1a1ff04543c3bd813a7263570a",
        f"{_GITHUB}/scalation/data/26c82efa44e473f986dcdd15ff6f8db9e908a88f"
        "/Influenza/national_illness.csv",
        "US CDC (ILINet), as prepared by Wu and colleagues (Autoformer, 2021). "
        "Licence: this copy states none; the figures are US government work.",
    ),
    BenchmarkFile(
        "exchange_rate.txt",
        "0127465b51e3cd3c360f8eb2be30cfd294689a2a55903eb8245aafc396626c7f",
        None,
        "Guokun Lai and colleagues (LSTNet, 2018). Licence: none stated.",
    ),
    BenchmarkFile(
        "noaa.csv",
        "7f63cc956136b0d04a97d485e07a37e53d4fa0933959d8c279c64d005c00c87c",
        None,
        "US NOAA, at stations picked by Romero, Ioannidis and Giannakis. "
        "Licence: this copy states none; the figures are US government work.",
    ),
    BenchmarkFile(
        "molene.csv",
        "5deba6c81c2d87e57bc73be82a0736d1f6db8e938c0d396e475a6e9a4b0ffb6c",
        None,
        "Meteo-France, as prepared by Benjamin Girault (EUSIPCO 2015). "
        "Licence: Licence Ouverte / Open Licence (Etalab).",
    ),
    BenchmarkFile(
        "weather.csv",
        "34ee981d07313e51da2a50bb600072c8ae4a69cb4b0651f4cb93a069d7a2ba63",
        None,
        "Max Planck Institute for Biogeochemistry, Jena, as prepared by Wu and colleagues "
        "(Autoformer, 2021). Licence: none stated.",
    ),
)
BENCHMARK_FILES = {file.name: file for file in _FILES}
# (rows, columns of numbers), so that a run can be planned before its files are here.
SHAPES = {
    "ETTh1": (17_420, 7),
    "ETTh2": (17_420, 7),
    "ETTm1": (69_680, 7),
    "national_illness": (966, 7),
    "exchange_rate": (7588, 8),
    "noaa": (8759, 109),
    "molene": (744, 37),
    "weather": (52_696, 21),
}
# Twelve, four and four months, as Zhou et al. split them.
USUAL_SPLITS = {
    "ETTh1": (8640, 11_520, 14_400),
    "ETTh2": (8640, 11_520, 14_400),
    "ETTm1": (34_560, 46_080, 57_600),
}


def find_benchmark_file(name: str) -> BenchmarkFile:
    """By its stem, its file name or ILI, in any letter case."""
    by_name = BENCHMARK_FILES | {"ILI": BENCHMARK_FILES["national_illness"]}
    for known, file in by_name.items():
        if name.lower() in (known.lower(), file.file_name.lower()):
            return file
    raise InputError(f"No benchmark file is named {name!r}. {suggestion(name, by_name)}")


def how_to_get(file_name: str, data_dir: str | None, others: Sequence[str] = ()) -> str | None:
    """A sentence for a missing-file error, or None if this is no benchmark file.

    The command that it names also fetches those of `others` that can be downloaded.
    """
    # The exact name only: a download would not mend a path that is spelled otherwise.
    file = next((file for file in _FILES if file.file_name == file_name), None)
    if file is None:
        return None
    otherwise = "or set data_dir to the folder that has it."
    if file.url is None:
        return f"Make it from its public source by the steps in docs/data.md, {otherwise}"
    command = ["tsloom", "download", file.name]
    command += [one.name for one in _FILES if one.url and one != file and one.file_name in others]
    if data_dir is not None and data_dir != DEFAULT_DATA_DIR:
        command += ["--data-dir", data_dir]
    return f"Fetch it with `{shlex.join(command)}`, {otherwise}"
