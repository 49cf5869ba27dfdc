"""The generate stage: one Ray task a shard."""

from dataclasses import dataclass

from tsloom.series.priors import ARPrior
from tsloom.series.streams import Stream
from tsloom_tasks.fan_out import fan_out
from tsloom_tasks.stage import Job, Output, Stage

_BLOCKS_PER_SHARD = 8


@dataclass(frozen=True)
class DataSpec:
    prior: ARPrior
    series: int
    length: int
    seed: int
    split: str


@dataclass(frozen=True, eq=False)
class Generate(Stage[DataSpec]):
    shard_size: int | None = None
    section: str = "data"  # of the config, for messages

    kind = "generate"
    revision = 1
    exact = True

    def preflight(self) -> list[str]:
        self.spec.prior.check_feasible(self.section)
        return []

    def run(self, job: Job) -> Output:
        from tsloom.lake.card import describe
        from tsloom.lake.dataset import Dataset
        from tsloom.lake.shards import write_shard

        spec = self.spec
        stream = Stream(spec.prior, spec.length, spec.seed, spec.split)
        size = self.shard_size or _BLOCKS_PER_SHARD * stream.block_size
        calls = [
            (job.folder, stream, start, min(start + size, spec.series))
            for start in range(0, spec.series, size)
        ]
        shards = fan_out(write_shard, calls, job.advance)
        # An earlier attempt with another shard size would leave the same series in twice.
        for name in set(job.folder.children()) - {shard.name for shard in shards}:
            (job.folder / name).remove()
        return Output(shards, {"metrics": describe(Dataset(job.folder, shards))})
