"""The pretrain stage: the library's loop, under Ray Train or as one Ray task."""

from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from tsloom.lake.layout import Published
from tsloom.lake.manifest import FileRecord, digest
from tsloom.lake.storage import Location
from tsloom.models.architecture import Architecture
from tsloom.series.streams import Stream
from tsloom.series.trained_rows import NO_ROWS, TrainedRows
from tsloom.suites.files.scored import rows_of
from tsloom.suites.tasks.validation import TaskJudge, TaskValidation
from tsloom.training.checkpoint_records import last_checkpoint
from tsloom.training.config import LAST_FOLDER, MODEL_FOLDER, Execution, Recipe
from tsloom.training.cost import Cost, training_cost
from tsloom.training.progress import PROGRESS
from tsloom_tasks.cluster.fan_out import fan_out
from tsloom_tasks.cluster.restarts import with_restarts
from tsloom_tasks.cluster.worker_group import run_data_parallel
from tsloom_tasks.generate import Sample
from tsloom_tasks.given_model import GivenModel
from tsloom_tasks.pack import corpus_rows
from tsloom_tasks.real_rows import real_rows
from tsloom_tasks.stage import Attempt, Need, Output, Stage

MODEL_FILES = (f"{MODEL_FOLDER}/model.safetensors", f"{MODEL_FOLDER}/config.json")
CORPUS = "corpus-"  # comes before its label, in the role of an input
_Drawn = tuple[Stream, int, Any]  # what DrawnSeries takes
_LAST_FILES = tuple(name.replace(MODEL_FOLDER, LAST_FOLDER, 1) for name in MODEL_FILES)


def model_folder(training: Published) -> Location:
    return training.folder / MODEL_FOLDER


@dataclass(frozen=True)
class TrainingSpec:
    model: Architecture
    train: Recipe
    seed: int
    start: str | None = None  # the fingerprint of a night's champion, to train on from
    validate_every: int | None = None  # where it decides what is kept
    tasks: TaskValidation | None = None
    plug_ins: dict[str, dict[str, str]] = field(default_factory=dict)  # their versions
    until: int | None = None  # the step at which a search looks at it


@dataclass(frozen=True, eq=False)
class Pretrain(Stage[TrainingSpec]):
    """Inputs: `data`, `validation` and perhaps `start`: an earlier stage, or a given model.

    If it draws its own series, their corpora are inputs too.
    """

    execution: Execution = field(default_factory=Execution)
    section: str = "train"  # of the config, for messages
    start_folder: Location | None = None  # where the model that `spec.start` names is

    kind = "pretrain"
    revision = 1

    @property
    def need(self) -> Need:
        execution = self.execution
        return Need(
            execution.workers, execution.threads, int(execution.device == "cuda"), self.section
        )

    @property
    def cost(self) -> Cost:
        return training_cost(self.spec.model, self.spec.train, self.inputs["data"].spec.prior)

    @property
    def chain(self) -> list["Pretrain"]:
        """The stages of training that lead to its weights, ending with itself."""
        start = self.inputs.get("start")
        return [*start.chain, self] if isinstance(start, Pretrain) else [self]

    @property
    def given_start(self) -> GivenModel | None:
        """Where the first of those starts."""
        start = self.chain[0].inputs.get("start")
        return start if isinstance(start, GivenModel) else None

    def fingerprint(self, output: Output) -> str:
        """Of the model alone: the throughput in its history differs from run to run."""
        return digest([file.sha256 for file in output.files if file.name in MODEL_FILES])

    def preflight(self) -> list[str]:
        if self.spec.plug_ins or self.spec.train.loss:
            from tsloom.training.trial import try_a_step

            variates = self.inputs["data"].spec.prior.max_variates
            try_a_step(self.spec.model, self.spec.train, variates)
        return list(self._judge.notes) if self._judge else []

    @cached_property
    def _judge(self) -> TaskJudge | None:
        return self._judge_without(NO_ROWS)

    def _judge_without(self, trained: TrainedRows) -> TaskJudge | None:
        """Cut here, so that workers need no copy of the tasks' files."""
        if not self.spec.tasks:
            return None
        trained |= rows_of(self.given_start.source if self.given_start else self.start_folder)
        for stage in self.chain:
            trained |= real_rows(stage.inputs["data"])
        return self.spec.tasks.judge(trained)

    def run(self, attempt: Attempt) -> Output:
        output = with_restarts(
            partial(self._attempt, attempt), partial(last_checkpoint, attempt.folder), attempt.warn
        )
        assert output is not None
        for warning in output.details["warnings"]:
            attempt.warn(warning)
        return output

    def _attempt(self, attempt: Attempt) -> Output | None:
        from tsloom_tasks.drawing import shared_census

        if not isinstance(data := self.inputs["data"], Sample):
            return self._train_on(attempt.inputs["data"].folder, attempt)
        stream = data.with_corpora({label: attempt.inputs[CORPUS + label] for label in data.inputs})
        with shared_census() if self.need.workers > 1 else nullcontext() as census:
            return self._train_on((stream, data.spec.series, census), attempt)

    def _train_on(self, data: Location | _Drawn, attempt: Attempt) -> Output | None:
        inputs = (data, attempt.inputs["validation"].folder)
        packed = corpus_rows(attempt.inputs["data"])
        rows = real_rows(self.inputs["data"]) | packed
        judge = self._judge_without(packed) if packed else self._judge
        before = attempt.inputs.get("start")
        start = model_folder(before) if before else self.start_folder
        given = self.spec, self.execution, start, rows, judge
        arguments = (attempt.folder, *inputs, *given)
        need = self.need
        if need.workers == 1:  # Ray Train would add its start-up time and nothing else
            return fan_out(_train, [arguments], cpus=need.cpus, gpus=need.gpus, retries=0)[0]
        return run_data_parallel(partial(_train, *arguments), need, attempt.folder / "ray")


def _train(
    folder: Location,
    data: Location | _Drawn,
    validation: Location,
    spec: TrainingSpec,
    execution: Execution,
    start: Location | None = None,
    rows: TrainedRows = NO_ROWS,
    judge: TaskJudge | None = None,
) -> Output | None:
    """The output comes from rank 0 alone."""
    import torch

    from tsloom.lake.dataset import Dataset
    from tsloom.training.loop import train
    from tsloom.training.numerics import keep_freed_memory
    from tsloom.training.step import own_seat
    from tsloom_tasks.drawing import DrawnSeries

    torch.set_num_threads(execution.threads)
    keep_freed_memory()
    stored, losses = partial(Dataset.open, verify=own_seat().turns), judge.losses if judge else None
    series = stored(data) if isinstance(data, Location) else DrawnSeries(*data)
    how = spec.model, spec.train, execution, spec.seed
    try:
        trained = train(folder, series, stored(validation), *how, start, rows, losses, spec.until)
    finally:
        series.expect(0, 0)
    nodes = _count_nodes()
    if own_seat().rank:
        return None
    names = (*MODEL_FILES, *_LAST_FILES * bool(spec.train.kept_by), PROGRESS)
    files = [FileRecord.of(name, (folder / name).read_bytes()) for name in names]
    details = {
        "resumed_from_step": trained.resumed_from_step,
        "workers": execution.workers,
        "nodes": nodes,
        "warnings": list(trained.warnings),
        "metrics": {"parameters": trained.parameters},
    }
    return Output(files, details)


def _count_nodes() -> int:
    import ray
    import torch
    import torch.distributed as dist

    if not dist.is_initialized():
        return 1
    device = "cuda" if dist.get_backend() == "nccl" else "cpu"
    own = torch.tensor([int(ray.get_runtime_context().get_node_id()[:15], 16)], device=device)
    nodes = [torch.empty_like(own) for _ in range(dist.get_world_size())]
    dist.all_gather(nodes, own)
    return len({node.item() for node in nodes})
