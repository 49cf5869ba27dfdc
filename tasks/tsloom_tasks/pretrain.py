"""The pretrain stage: the library's loop, under Ray Train or as one Ray task."""

from dataclasses import dataclass, field
from functools import partial

from tsloom.lake.layout import Published
from tsloom.lake.manifest import FileRecord, digest
from tsloom.lake.storage import Location
from tsloom.models.config import ModelConfig
from tsloom.training.config import MODEL_FOLDER, Execution, Recipe
from tsloom.training.cost import Cost, training_cost
from tsloom.training.progress import PROGRESS
from tsloom_tasks.fan_out import fan_out
from tsloom_tasks.stage import Job, Need, Output, Stage

MODEL_FILES = (f"{MODEL_FOLDER}/model.safetensors", f"{MODEL_FOLDER}/config.json")


def model_folder(training: Published) -> Location:
    return training.folder / MODEL_FOLDER


@dataclass(frozen=True)
class TrainingSpec:
    model: ModelConfig
    train: Recipe
    seed: int


@dataclass(frozen=True, eq=False)
class Pretrain(Stage[TrainingSpec]):
    """Inputs: `data` and `validation`."""

    execution: Execution = field(default_factory=Execution)
    section: str = "train"  # of the config, for messages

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

    def fingerprint(self, output: Output) -> str:
        """Of the model alone: the throughput in its history differs from run to run."""
        return digest([file.sha256 for file in output.files if file.name in MODEL_FILES])

    def run(self, job: Job) -> Output:
        inputs = (job.inputs["data"].folder, job.inputs["validation"].folder)
        arguments = (job.folder, *inputs, self.spec, self.execution)
        need = self.need
        if need.workers == 1:  # Ray Train would add its start-up time and nothing else
            (output,) = fan_out(_train, [arguments], cpus=need.cpus, gpus=need.gpus)
        else:
            from tsloom_tasks.worker_group import run_data_parallel

            output = run_data_parallel(partial(_train, *arguments), need, job.folder / "ray")
        assert output is not None
        return output


def _train(
    folder: Location, data: Location, validation: Location, spec: TrainingSpec, execution: Execution
) -> Output | None:
    """The output comes from rank 0 alone."""
    import torch

    from tsloom.lake.dataset import Dataset
    from tsloom.training.loop import train

    torch.set_num_threads(execution.threads)
    datasets = Dataset.open(data), Dataset.open(validation)
    trained = train(folder, *datasets, spec.model, spec.train, execution, spec.seed)
    if torch.distributed.is_initialized() and torch.distributed.get_rank() > 0:
        return None
    files = [FileRecord.of(name, (folder / name).read_bytes()) for name in (*MODEL_FILES, PROGRESS)]
    details = {
        "resumed_from_step": trained.resumed_from_step,
        "workers": execution.workers,
        "metrics": {"parameters": trained.parameters},
    }
    return Output(files, details)
