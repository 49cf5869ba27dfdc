"""What a suite is planned from: the settings that all suites share, and the inputs on offer."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar

from tsloom.checks import check_between
from tsloom.errors import InputError
from tsloom.forecasting.read_options import WORK_IT_OUT, ReadOptions
from tsloom.models.architecture import Architecture
from tsloom.models.config import ModelConfig, ModelSection
from tsloom.series.config import DataConfig, DataSpec
from tsloom.series.family import MAX_LAGS
from tsloom.series.priors import Mixture
from tsloom.series.table import TableSpec
from tsloom.settings import between, setting, settings
from tsloom.settings.entries import Entries
from tsloom.training.config import TrainConfig

if TYPE_CHECKING:
    from tsloom.suites.files.scored import ScoredFiles
    from tsloom.suites.tasks.stored import StoredTask

Input = Any  # something that the run makes; a suite only hands it back
Keys = TypeVar("Keys")

USUAL_SPLIT = (0.7, 0.8, 1.0)


@settings
class TableConfig:
    file: str | None = setting(None, about="A file to train on, in place of `data`.")
    split: tuple[float, ...] = setting(
        (),
        about="Where training, validation and the test end, in rows or as shares. Empty is 12, 4 "
        "and 4 months of an ETT file, or else `[0.7, 0.8, 1]`.",
    )
    scaling: Literal["train", "all", "none"] = setting(
        "train", about="The rows that each column's mean and deviation come from. `all` leaks."
    )
    calendar: bool = setting(
        False, about="Adds the hour, weekday, day of month and day of year as variates."
    )
    skip: int = setting(0, between(0), "Rows to leave out at the start.")
    season: int = setting(0, between(0), "Of seasonal naive. With 0, it comes from the dates.")
    read: ReadOptions = setting(WORK_IT_OUT, about="The reader's options for the file.")

    def check(self, section: str) -> None:
        ends = self.split or USUAL_SPLIT
        is_whole = ends[-1] <= 1 or all(end == round(end) for end in ends)
        if len(ends) != 3 or not 0 < ends[0] < ends[1] < ends[2] or not is_whole:
            raise InputError(
                f"{section}.split says where training, validation and the test end. Give three "
                f"rising shares or rows, such as [0.7, 0.8, 1], not {list(ends)}."
            )


def not_empty(key: str, values: Sequence[Any]) -> None:
    if not values:
        raise InputError(f"{key} is empty. List some, or set it to null.")


@settings
class SharedKeys:
    """The keys under `evaluate` that are no one suite's."""

    experiments: tuple[str, ...] | None = setting(
        None, not_empty, "The suites to run. Null is all that the other keys ask for."
    )
    seed: int | None = setting(None, between(0, 2**63 - 1), "Of the test series. Null is `seed`.")
    series: int = setting(500, between(2, 10**7), "Test series for each (d, q), and each family.")
    contexts: tuple[int, ...] | None = setting(
        None, not_empty, "Lengths to score at. Null is `train.context`, halved down to 8."
    )
    lags: int = setting(5, between(1, MAX_LAGS), "Of the linear baselines, where q is not known.")


@settings
class RunConfig:
    seed: int = setting(0, between(0, 2**63 - 1), "Decides data, weights, batches and test series.")
    data_dir: str | None = setting(
        None, about="A second folder in which to look for a config's files. Null is `data`."
    )
    data: DataConfig = DataConfig()
    model: ModelSection = setting(ModelConfig())
    train: TrainConfig = TrainConfig()
    table: TableConfig = TableConfig()
    evaluate: SharedKeys = SharedKeys()
    suites: Entries = setting({}, about="The settings of each suite that a plug-in adds, by name.")

    @property
    def test_seed(self) -> int:
        return self.seed if self.evaluate.seed is None else self.evaluate.seed

    @property
    def series_length(self) -> int:
        return self.data.length or self.train.context + self.model.horizon

    @property
    def contexts(self) -> tuple[int, ...]:
        longest = self.train.context
        halved = [longest >> shift for shift in range(17) if shift == 0 or longest >> shift >= 8]
        return tuple(sorted(set(self.evaluate.contexts or halved)))

    def keys(self, kind: type[Keys]) -> Keys:
        """The section that holds a suite's own settings."""
        return next(section for section in vars(self).values() if isinstance(section, kind))

    def check(self, section: str) -> None:
        if self.data.length is not None:
            key = f"data.length, with train.context={self.train.context},"
            check_between(key, self.data.length, self.train.context + self.model.horizon, 10**6)
        for context in self.evaluate.contexts or ():
            key = f"evaluate.contexts, with train.context={self.train.context},"
            check_between(key, context, 1, self.train.context)


class Run(Protocol):
    @property
    def config(self) -> RunConfig: ...

    @property
    def model(self) -> Input:
        """The main training."""

    @property
    def has_stages(self) -> bool:
        """Whether others come before it."""

    def trained_on(self, role: str) -> Input:
        """Its `data` or its `validation`."""

    def series(self, name: str, spec: DataSpec, section: str) -> Input:
        """A further data set. `section` is where its families are set, for messages."""

    def training(
        self, name: str, model: Architecture, train: TrainConfig, section: str, *data: Input
    ) -> Input:
        """A further training, on a data set and its validation series."""

    def evaluation(self, name: str, suite: Any) -> Input:
        """A further suite, as a stage that is cached on its own."""

    def table(self) -> tuple[TableSpec, Input]:
        """All the rows of `table.file`, for `tsloom.lake.tables.stored_table`."""

    def fresh_families(self) -> Mixture:
        """Those of the training that are not a file."""

    def tasks(self, key: str, file: str | None) -> Sequence["StoredTask"]:
        """Those of the file that a config key names."""

    def files(
        self, key: str, names: Sequence[str], read: ReadOptions, **finding: Any
    ) -> "ScoredFiles":
        """The files that a config key names."""
