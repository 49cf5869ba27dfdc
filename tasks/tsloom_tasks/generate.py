"""The generate stage: one Ray task a shard, and then the data set's card."""

import json
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tsloom.lake.layout import Published
from tsloom.lake.manifest import FileRecord, Manifest
from tsloom.lake.storage import Location
from tsloom.series.config import DataSpec
from tsloom.series.families.corpus import Corpus
from tsloom.series.priors import Mixture
from tsloom.series.streams import Stream
from tsloom.series.trained_rows import TrainedRows
from tsloom.training.cost import Cost, data_cost
from tsloom_tasks.cluster.fan_out import as_finished, fan_out
from tsloom_tasks.pack import REAL_ROWS, attached, corpus_rows
from tsloom_tasks.stage import CARD, Attempt, Output, Stage

if TYPE_CHECKING:
    from tsloom.lake.card import Tally

CARD_CHART = "certificates.png"
_BLOCKS_PER_SHARD = 8
_LEAST_SAMPLE = 256  # series


@dataclass(frozen=True, eq=False)
class Generate(Stage[DataSpec]):
    """Inputs: the packed corpus of each family that has one, under its label."""

    shard_size: int | None = None
    section: str = "data"  # of the config, for messages; {} stands for a family's label

    kind = "generate"
    revision = 1
    exact = True

    @property
    def stored_series(self) -> int:
        return self.spec.series

    @property
    def cost(self) -> Cost:
        return data_cost(self.spec.prior, self.stored_series, self.spec.length)

    def preflight(self) -> list[str]:
        drawn = {
            name: one for name, one in self.spec.prior.families.items() if name not in self.inputs
        }
        Mixture(drawn).check_feasible(self.section, self.spec.length)
        return []

    @property
    def stream(self) -> Stream:
        return Stream(self.spec.prior, self.spec.length, self.spec.seed, self.spec.split)

    def can_mend(self, damaged: Collection[FileRecord]) -> bool:
        return not self.inputs and all(file.rows for file in damaged)

    def mend(self, attempt: Attempt, damaged: Collection[FileRecord]) -> list[FileRecord]:
        from tsloom.lake.shards import restore_shard

        # A shard lists the families in the order of the config that made it, which keys ignore.
        stored, families = (
            json.dumps(Manifest.read(attempt.folder).settings),
            self.spec.prior.families,
        )
        order = sorted(families, key=lambda label: stored.find(f'"prior.families.{label}.'))
        stream = replace(self.stream, prior=Mixture({label: families[label] for label in order}))
        calls = [(attempt.folder, stream, file) for file in damaged]
        restored = fan_out(restore_shard, calls, attempt.advance)
        return [file for file, is_back in zip(damaged, restored, strict=True) if not is_back]

    def run(self, attempt: Attempt) -> Output:
        import ray

        from tsloom.lake.card import Card
        from tsloom.lake.dataset import Dataset
        from tsloom.report.data_charts import certificate_chart

        count, stream = self.stored_series, self.with_corpora(attempt.inputs)
        size = self.shard_size or _BLOCKS_PER_SHARD * stream.block_size
        shared = ray.put(stream)  # once: it may hold a user's series
        starts = range(0, count, size)
        calls = ((attempt.folder, shared, start, min(start + size, count)) for start in starts)
        shards: list[FileRecord] = []
        counts: Tally = Counter()
        for _, (shard, tally) in as_finished(_write, calls, len(starts), attempt.advance):
            shards.append(shard)
            counts += tally
        shards.sort(key=lambda shard: shard.name)
        # An earlier attempt with another shard size would leave the same series in twice.
        for name in set(attempt.folder.children()) - {shard.name for shard in shards}:
            (attempt.folder / name).remove()

        remarks = [
            f"{label}: {' '.join(packed.manifest.details['notes'])}"
            for label, packed in attempt.inputs.items()
        ]
        if count < self.spec.series:
            remarks.append(
                f"The training draws its {self.spec.series:,} series as it goes. Only the first "
                f"{count:,} are stored, and counted here."
            )
        card = replace(Card.of(Dataset(attempt.folder, shards), counts), remarks=remarks)
        files = [*shards, FileRecord.write(attempt.folder, CARD, card.markdown().encode())]
        if chart := certificate_chart(card):
            files.append(FileRecord.write(attempt.folder, CARD_CHART, chart))
        if rows := TrainedRows.joined(list(map(corpus_rows, attempt.inputs.values()))):
            files.append(FileRecord.write(attempt.folder, REAL_ROWS, rows.packed))
        details = {"metrics": card.metrics(), "table": card.table(), "notes": card.notes()}
        return Output(files, details)

    def with_corpora(self, packed: Mapping[str, Published]) -> Stream:
        stream = self.stream
        families = dict(stream.prior.families)
        for label, corpus in packed.items():
            family = families[label].settings
            assert isinstance(family, Corpus)
            families[label] = replace(
                families[label], settings=attached(family, corpus, stream.split)
            )
        return replace(stream, prior=Mixture(families))


@dataclass(frozen=True, eq=False)
class Sample(Generate):
    """Stores only the first few, for the card. A training draws all the series itself."""

    @cached_property
    def settings(self) -> dict[str, Any]:
        return super().settings | {"stored": False}

    @property
    def stored_series(self) -> int:
        return min(self.spec.series, max(self.stream.block_size, _LEAST_SAMPLE))


def _write(folder: Location, stream: Stream, start: int, stop: int) -> tuple[FileRecord, "Tally"]:
    from tsloom.lake.card import tally
    from tsloom.lake.dataset import Dataset
    from tsloom.lake.shards import write_shard

    shard = write_shard(folder, stream, start, stop)
    return shard, tally(Dataset(folder, [shard]))
