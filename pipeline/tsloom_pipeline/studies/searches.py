"""A search, played again from the lake: Optuna draws and prunes, and each loss is a stage's.

Nothing else is stored. The same losses lead to the same trials, so a new driver goes on from them.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from tsloom.errors import DivergedError, InputError
from tsloom.scoring.names import NETWORK
from tsloom.seeds import generator
from tsloom_pipeline.config.arms import Arm, arm_at, ranges_of
from tsloom_pipeline.config.schema import Config, Study
from tsloom_pipeline.studies.starts import Starts
from tsloom_pipeline.studies.trainings import MAIN_TRAINING, main_training
from tsloom_tasks.searches import DIVERGED, FINISHED, PRUNED, TrialRecord
from tsloom_tasks.trial import EARLIER, Trial

Losses = Callable[[Trial], float | None]  # None: it has not run yet. NaN: it diverged

_MODEL = "the model"  # as a choice of Optuna's, beside the config's keys


@dataclass
class Candidate:
    number: int
    arm: Arm
    looks: list[Trial]  # the last is its whole training
    reached: int = 0  # the place of the look that it is at
    loss: float | None = None
    status: str = ""  # empty until it is decided

    @property
    def stage(self) -> Trial:
        return self.looks[self.reached]

    def record(self) -> TrialRecord:
        flops = [one.cost.flops for one in self.looks]
        loss = None if self.status == DIVERGED else self.loss
        about = self.arm.study, self.number, self.arm.model, self.arm.setting(), self.status
        cost = sum(flops[: self.reached + 1]), sum(flops)
        return TrialRecord(*about, self.stage.spec.until or 0, loss, *cost, self.stage.name)


@dataclass
class Replay:
    config: Config
    name: str
    study: Study
    starts: Starts
    losses: Losses
    _seen: dict[str, Candidate] = field(default_factory=dict)  # by the key of its whole training

    def candidates(self) -> list[Candidate]:
        """All that are known so far. Those with no status wait for their stage to run."""
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        search, seed = self.study.search, int(generator(self.config.seed, "search").integers(2**32))
        sampler = optuna.samplers.RandomSampler(seed)
        if search.sampler == "tpe":
            sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=search.wave)  # type: ignore[assignment]
        pruner = optuna.pruners.SuccessiveHalvingPruner(1, max(search.prune, 2))
        study = optuna.create_study(sampler=sampler, pruner=pruner)
        points = list(self._points())
        for point in points:
            study.enqueue_trial(point)
        count = len(points) or search.trials or 0
        size = search.wave if search.sampler == "tpe" else count
        for first in range(0, count, size):
            wave = [study.ask() for _ in range(min(size, count - first))]
            if not self._decide(study, {trial: self._candidate(trial) for trial in wave}):
                return list(self._seen.values())
        if not any(one.status == FINISHED for one in self._seen.values()):
            raise DivergedError(f"No trial of the search {self.name} finished. Lower the rates.")
        return list(self._seen.values())

    @property
    def _choices(self) -> Mapping[str, list[Any]]:
        return {_MODEL: list(self.study.models or [NETWORK]), **self.study.sweep}

    def _points(self) -> Iterator[dict[str, int]]:
        """With no range, the sweep's points in a random order, so that none comes twice."""
        search, choices = self.study.search, self._choices
        if search.log or search.linear or (search.trials and search.sampler == "tpe"):
            return
        grid = list(itertools.product(*(range(len(own)) for own in choices.values())))
        for place in generator(self.config.seed, "grid").permutation(len(grid))[: search.trials]:
            yield dict(zip(choices, grid[place], strict=True))

    def _candidate(self, trial: Any) -> Candidate:
        values = {
            key: own[trial.suggest_categorical(key, range(len(own)))]
            for key, own in self._choices.items()
        }
        for key, (low, high, is_log) in ranges_of(self.name, self.study).items():
            if isinstance(low, int):
                values[key] = trial.suggest_int(key, low, high, log=is_log)
            else:  # rounded, for names that can be read and typed
                drawn = float(f"{trial.suggest_float(key, low, high, log=is_log):.3g}")
                values[key] = min(max(drawn, low), high)
        arm = arm_at(self.config, self.name, self.study, values.pop(_MODEL), values)
        looks = self._looks(arm, trial.number)
        self._check_comparable(looks[0])
        return self._seen.setdefault(looks[-1].key, Candidate(trial.number, arm, looks))

    def _looks(self, arm: Arm, number: int) -> list[Trial]:
        whole, search = main_training(arm.config, self.starts), self.study.search
        steps, looks = whole.spec.train.steps, list[Trial]()
        if search.prune and steps < (least := search.prune**search.looks):
            raise InputError(f"The search {self.name} needs {least} steps or more for its looks.")
        for left in range(search.looks * bool(search.prune), -1, -1):
            spec = replace(whole.spec, until=steps // max(search.prune, 1) ** left)
            name = f"{MAIN_TRAINING}/{self.name}/trial-{number}/step-{spec.until}"
            inputs = {**whole.inputs, **({EARLIER: looks[-1]} if looks else {})}
            looks.append(Trial(name, spec, inputs, whole.execution, whole.section))
        return looks

    def _check_comparable(self, stage: Trial) -> None:
        def yardstick(one: Trial) -> tuple[Any, ...]:
            model, recipe = one.spec.model, one.spec.train
            windows = recipe.context, recipe.min_context, recipe.gaps, recipe.shorter, model.horizon
            measure = model.loss_name, model.causal, recipe.select_by, recipe.keep == "tasks"
            return one.inputs["validation"].key, *measure, *windows

        if any(yardstick(one.stage) != yardstick(stage) for one in list(self._seen.values())[:1]):
            raise InputError(
                f"The search {self.name} compares validation losses, so its trials need the same "
                "validation series, context, horizon and kind of loss. Vary those in a plain study."
            )

    def _decide(self, study: Any, wave: dict[Any, Candidate]) -> bool:
        """Takes the wave through its looks together. False where a loss is not known yet."""
        import optuna

        for trial, one in list(wave.items()):
            if one.number != trial.number:  # drawn before
                study.tell(trial, state=optuna.trial.TrialState.FAIL)
                del wave[trial]
        for look in itertools.count():
            for one in wave.values():
                one.reached, one.loss = look, self.losses(one.looks[look])
            if not wave or any(one.loss is None for one in wave.values()):
                return not wave
            for trial, one in list(wave.items()):
                assert one.loss is not None
                trial.report(one.loss, self.study.search.prune**look)
                if math.isnan(one.loss) or (
                    one.stage is not one.looks[-1] and trial.should_prune()
                ):
                    one.status = DIVERGED if math.isnan(one.loss) else PRUNED
                    study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                elif one.stage is one.looks[-1]:
                    one.status = FINISHED
                    study.tell(trial, one.loss)
                if one.status:
                    del wave[trial]
        raise AssertionError
