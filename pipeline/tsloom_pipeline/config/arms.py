"""A config's studies, as arms: one whole config for each model, setting and seed."""

import itertools
import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from tsloom.errors import InputError
from tsloom.scoring.names import NETWORK, is_baseline
from tsloom.settings import as_tree, leaves
from tsloom.settings.text import from_text
from tsloom.training.cost import training_cost
from tsloom_pipeline.config.merging import OF_STUDIES, Draft
from tsloom_pipeline.config.schema import Config, Study, Sweep

MAX_ARMS = 1000  # in a study
_MAX_SETTINGS = 2_000_000  # over the arms of all studies
SWEEP = "sweep"  # the study that a sweep makes where there is no other


@dataclass(frozen=True)
class Arm:
    study: str
    model: str
    point: dict[str, str]  # the value of each swept key
    config: Config

    def setting(self, without: tuple[str, ...] = ()) -> str | None:
        """Seeds are repeats of one setting."""
        shown = (f"{k}={v}" for k, v in self.point.items() if k not in ("seed", *without))
        return ", ".join(shown) or None


def studies_of(config: Config) -> dict[str, Study]:
    """The top-level sweep and claims join every study, or make one where there is none."""
    if not config.studies:
        return {SWEEP: Study(sweep=config.sweep, claims=config.claims)} if config.sweep else {}
    chosen = {name: one for name, one in config.studies.items() if config.full or not one.full_only}
    if not chosen:
        raise InputError(f"Study {min(config.studies)} is marked full_only. Set full=true.")
    return {
        name: replace(
            study,
            title=study.title or name,
            sweep={k: v for k, v in config.sweep.items() if k not in study.set} | study.sweep,
            claims=config.claims | study.claims,
        )
        for name, study in chosen.items()
    }


def swept_keys(sweep: Sweep) -> set[str]:
    """With the keys inside the values of a section's axis."""
    return {key for axis in sweep for one in sweep[axis] for key, _ in leaves({axis: one})}


def varies_size(config: Config) -> bool:
    return any(
        "size" in keys
        for study in (Study(sweep=config.sweep), *config.studies.values())
        for keys in (study.sweep, study.set, *study.models.values())
    )


def checked_arms(config: Config) -> Iterator[Arm]:
    """Of all studies, which are counted before any arm is made."""
    studies = studies_of(config)
    own = _count(as_tree(replace(config, sweep={}, claims={}, studies={})))
    arms = settings = 0
    for name, study in studies.items():
        count = _arm_count(_where(config, name), study)
        longest = [max(map(_count, values), default=0) for values in study.sweep.values()]
        largest = max(map(_count, study.models.values()), default=0)
        arms += count
        settings += count * (own + _count(study.set) + largest + sum(longest))
        if settings > _MAX_SETTINGS:
            raise InputError(
                f"The studies have {arms:,} arms or more, with over {_MAX_SETTINGS:,} settings "
                "between them. Sweep less, or run some studies apart."
            )
    for name, study in studies.items():
        yield from arms_of(config, name, study)


def _count(tree: Any) -> int:
    inner = tree.values() if isinstance(tree, dict) else tree
    return 1 + sum(map(_count, inner)) if isinstance(tree, dict | list | tuple) else 1


def _where(config: Config, name: str) -> str:
    return f"studies.{name}" if config.studies else SWEEP


def _arm_count(where: str, study: Study) -> int:
    count = (len(study.models) or 1) * math.prod(map(len, study.sweep.values()))
    if count > MAX_ARMS:
        shown = f"{count:,}" if count < 10**12 else "countless"
        raise InputError(f"{where} has {shown} arms, and the limit is {MAX_ARMS:,}. Sweep less.")
    return count


def arms_of(config: Config, name: str, study: Study) -> list[Arm]:
    """Of a search, every choice at each end of its ranges."""
    where, models = _where(config, name), study.models or {NETWORK: {}}
    ends = ranges_of(where, study)
    _check_shape(
        where, replace(study, sweep=study.sweep | {k: [v.low] for k, v in ends.items()}), models
    )
    if study.search.is_on and (study.equal_compute or study.claims or "seed" in study.sweep):
        raise InputError(f"{where}: a search takes no claims, equal_compute or sweep of the seed.")
    corners = [{k: v.low for k, v in ends.items()}, {k: v.high for k, v in ends.items()}]
    arms = [
        arm_at(config, name, study, model, dict(zip(study.sweep, values, strict=True)) | corner)
        for values in itertools.product(*study.sweep.values())
        for corner in corners[: 1 + bool(ends)]
        for model in models
    ]
    seen = [(arm.model, arm.point) for arm in arms]
    for number, (_, point) in enumerate(seen):
        if seen[number] in seen[:number]:
            shown = ", ".join(f"{key}={value}" for key, value in point.items())
            raise InputError(f"{where} has {shown} twice. List each value once.")
    return [_with_flops_of(arms[0], arm) for arm in arms] if study.equal_compute else arms


def arm_at(config: Config, name: str, study: Study, model: str, values: Mapping[str, Any]) -> Arm:
    # Every seed is scored on the same series, so that all comparisons are paired.
    tests, point = replace(config.evaluate, seed=config.test_seed), dict(leaves(values))
    try:
        draft = Draft(replace(config, evaluate=tests, sweep={}, claims={}, studies={}))
        draft.merge([*study.set.items(), *study.models.get(model, {}).items(), *point.items()])
        settled = draft.config()
        grown = settled.sized()
    except InputError as error:
        raise InputError(f"{_where(config, name)}: {error}") from None
    label = model if study.models else settled.model.name
    return Arm(name, label, dict(_shown(point, settled)), grown)


class Range(NamedTuple):
    low: float  # both are ints for a key that takes only whole numbers
    high: float
    is_log: bool


def ranges_of(where: str, study: Study) -> dict[str, Range]:
    found = {}
    for scale in ("log", "linear"):
        for key, ends in getattr(study.search, scale).items():
            own = f"{where}.search.{scale}.{key}"
            low, high = from_text(tuple[float, float], ends, own)
            if not (0 if scale == "log" else -math.inf) < low < high:
                raise InputError(f"{own} needs two rising numbers{', above 0' * (scale == 'log')}.")
            if key in found or key in study.sweep:
                raise InputError(f"{own}: that key is also swept, or has another range. Keep one.")
            is_whole = all(re.fullmatch(r"-?\d+", str(end)) for end in ends) and high - low > 1
            kind = int if is_whole else float
            found[key] = Range(kind(low), kind(high), scale == "log")
    return found


def _check_shape(where: str, study: Study, models: Mapping[str, Mapping[str, Any]]) -> None:
    if taken := [name for name in models if is_baseline(name)]:
        raise InputError(f"{where}.models: {taken[0]} is a baseline's name. Choose another.")
    of_models = {key for own in models.values() for key in own}
    if "seed" in of_models:
        raise InputError(f"{where}.models: a model cannot have its own seed. Sweep the seed.")
    if empty := [key for key, values in study.sweep.items() if not values]:
        raise InputError(f"{where}: the sweep over {empty[0]} has no values. List some.")
    swept = swept_keys(study.sweep)
    if both := sorted(swept & {*of_models, *study.set}):
        raise InputError(f"{where}: {both[0]} is both swept and set. Keep one of the two.")
    if study.equal_compute and {"train.steps", "stages.main.train.steps"} & (swept | of_models):
        raise InputError(f"{where}: equal_compute chooses train.steps, so that cannot vary too.")
    _arm_count(where, study)
    for key in (*study.set, *of_models, *swept):
        if key.split(".")[0] in (*OF_STUDIES, "mlflow", "cluster", "nightly", "full", "plugins"):
            raise InputError(f"{where}: {key} belongs to the whole run, and cannot vary in it.")


def _shown(point: Mapping[str, Any], config: Config) -> Iterator[tuple[str, str]]:
    """As the config holds them, so that 1e3 and 1000 are one setting."""
    names = {key.split(".")[0] for key in point}
    typed = dict(leaves({name: as_tree(getattr(config, name)) for name in names}))
    for key, text in point.items():
        value = typed.get(key, text)
        yield key, value if isinstance(value, str) else json.dumps(value).replace('"', "")


def _with_flops_of(first: Arm, arm: Arm) -> Arm:
    """Earlier stages count, and the last one makes up the difference."""
    *earlier, own = _flops_by_stage(arm.config)
    if (wanted := sum(_flops_by_stage(first.config)) - sum(earlier)) <= 0 and earlier:
        raise InputError(
            f"Study {arm.study}: equal_compute leaves {arm.model} nothing after its earlier "
            "stages. Shorten those, or put the costliest arm first."
        )
    train = replace(arm.config.train, steps=max(1, round(arm.config.train.steps * wanted / own)))
    return replace(arm, config=replace(arm.config, train=train))


def _flops_by_stage(config: Config) -> list[int]:
    stages = config.by_stage().values()
    return [training_cost(one.model, one.train, one.data.mixture()).flops for one in stages]
