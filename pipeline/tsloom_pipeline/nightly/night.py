"""One night's work: fresh series, a training, a paired comparison, and perhaps a new champion."""

import datetime
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tsloom.errors import TsloomError
from tsloom.lake.layout import Lake
from tsloom.lake.manifest import digest
from tsloom.lake.storage import Location
from tsloom.seeds import generator
from tsloom.suites.promotion.gate import objection
from tsloom_pipeline import console
from tsloom_pipeline.config.presets import config_from_yaml, override
from tsloom_pipeline.config.schema import Config, NightlyConfig
from tsloom_pipeline.driver import plan_pipeline, run_stages
from tsloom_pipeline.engine.ledger import Ledger, Night, ledger_lock
from tsloom_pipeline.engine.locks import exclusive
from tsloom_pipeline.engine.outcome import Outcome
from tsloom_pipeline.engine.plan import Selection
from tsloom_pipeline.engine.records import run_records
from tsloom_pipeline.model_sources import model_starts
from tsloom_pipeline.nightly.holdings import checked_model, expire, keep_model, pinned_suite
from tsloom_pipeline.nightly.origins import check_origin
from tsloom_pipeline.nightly.trend import write_trend
from tsloom_pipeline.studies.graph import REPORT, build_stages
from tsloom_pipeline.studies.nights import (
    PROMOTION,
    KeptModel,
    PinnedSeries,
    can_start_from,
    check_one_model,
    night_stages,
)
from tsloom_pipeline.studies.starts import Starts, folder_start
from tsloom_pipeline.studies.trainings import MAIN_TRAINING, main_training
from tsloom_pipeline.tracking.registry import ModelRegistry
from tsloom_pipeline.tracking.store import Store
from tsloom_tasks.stage import Stage

MEASURE = "quantile"


@dataclass(frozen=True)
class NightOutcome:
    ledger: Ledger
    night: Night
    run: Outcome  # with no stages for a night whose files have expired


def night_config(config: Config, date: datetime.date) -> Config:
    """The date's own series and first weights. The test series stay those of `seed`."""
    seed = int(generator(config.seed, "night", date.toordinal()).integers(2**48))
    return replace(config, seed=seed, evaluate=replace(config.evaluate, seed=config.test_seed))


def run_night(
    config: Config,
    lake: Location,
    date: datetime.date,
    origin: str,
    selection: Selection = Selection(),  # noqa: B008 (frozen)
    address: str | None = None,
    take_over: bool = False,
) -> NightOutcome:
    """Repeating a night changes no decision, and finishes whatever it left undone."""
    check_one_model(config)
    config, settings = night_config(config, date), config.nightly
    store = Store.locate(config.mlflow, lake)
    plan_pipeline(config, lake, Selection())  # a mistake should leave no trace of a night
    Lake(lake).check_writable()
    notice = f"Waiting for another night of {settings.model} on the same lake."
    with (
        exclusive(ledger_lock(lake, settings.model), lambda: console.err.print(notice)),
        model_starts(config.mlflow, lake) as starts,
    ):
        ledger = Ledger.open(lake, settings.model)
        if not take_over:
            check_origin(ledger, origin)
        ledger.origin, registry = origin, ModelRegistry(store, ledger)
        if take_over:
            registry.take_over()
        registry.follow_alias()
        night = _tonight(ledger, config, date, starts)
        if night.expired:
            return NightOutcome(ledger, night, Outcome([], {}, {}))
        stages = _stages(ledger, night, config, starts)
        for stage in stages:  # an earlier attempt's may differ, and expire with the night too
            if [stage.kind, stage.key] not in night.stages:
                night.stages.append([stage.kind, stage.key])
        ledger.save()
        name = f"{Path(origin).stem} {night.name}"
        run = run_stages(stages, config, lake, name, selection, address)
        with suppress(TsloomError):  # an outage must not keep the night from being decided
            registry.follow_alias()  # it may have been moved during the training
        if not night.is_decided and {PROMOTION, REPORT} <= run.outputs.keys():
            _decide(ledger, night, run, settings)
        for note in night.notes:
            console.warn(note)
        if night.is_decided:
            expire(ledger, settings.keep, tonight=night)
            write_trend(ledger)
            registry.mirror()
            registry.attach_trend(night)
    return NightOutcome(ledger, night, run)


def _work(config: Config, starts: Starts) -> str:
    return digest([config.nightly.start, *(stage.key for stage in build_stages(config, starts))])


def _ran_as(ledger: Ledger, night: Night, config: Config, starts: Starts) -> bool:
    """Whether only an upgrade has changed the night's keys: its config and its series are these."""
    inputs = main_training(config, starts).inputs
    series = {inputs["data"].key, inputs["validation"].key}
    for record in run_records(ledger.lake):
        stages = {(stage.kind, stage.key) for stage in record.stages}
        is_own = record.identity == night.run or stages <= {(k, key) for k, key in night.stages}
        if is_own and series <= {key for _, key in stages}:
            with suppress(TsloomError):  # its files may be gone
                stored = config_from_yaml(record.config, [override("plugins", config.plugins)])
                return _work(stored, starts) == _work(config, starts)
    return False


def _tonight(
    ledger: Ledger, config: Config, date: datetime.date, starts: Starts = folder_start
) -> Night:
    work = _work(config, starts)
    on_date = [night for night in ledger.nights if night.date == date.isoformat()]
    night = next((night for night in on_date if night.config == work), None)
    night = night or next(
        (night for night in on_date if _ran_as(ledger, night, config, starts)), None
    )
    if night and night.is_decided:
        return night
    if not night:
        name = date.isoformat() + (f".{len(on_date) + 1}" if on_date else "")
        night = Night(name, date.isoformat(), work, config.seed, _start(ledger, config, starts))
        ledger.nights.append(night)
    elif (start := ledger.night(night.start)) and start.expired:
        night.start = _start(ledger, config, starts)
    # An interrupted night goes on with its training, but has to beat today's champion.
    night.versus = ledger.champion.name if ledger.champion else None
    night.expired = False
    return night


def _start(ledger: Ledger, config: Config, starts: Starts = folder_start) -> str | None:
    champion = ledger.champion
    if champion is None or config.nightly.start == "scratch":
        return None
    if not can_start_from(checked_model(ledger, champion), config, starts):
        console.warn("The champion has other model settings, so tonight starts from scratch.")
        return None
    return champion.name


def _stages(ledger: Ledger, night: Night, config: Config, starts: Starts) -> list[Stage[Any]]:
    def kept(other: Night | None) -> KeptModel:
        if other is None:
            return KeptModel()
        # A decided night's stages are cached, even when the models that they read have expired.
        folder = ledger.model_folder(other) if night.is_decided else checked_model(ledger, other)
        return KeptModel(other.fingerprint, folder)

    start, label = kept(ledger.night(night.start)), night.suite or config.nightly.suite
    held_out = PinnedSeries(label, ledger.suite_folder(label), pinned_suite(ledger, label, config))
    stages = night_stages(config, start, kept(ledger.night(night.versus)), held_out, starts)
    # Its verdict stands, and the champion that it met may be gone.
    return [one for one in stages if one.name != PROMOTION or _may_run(one, night)]


def _may_run(promotion: Stage[Any], night: Night) -> bool:
    return not night.is_decided or [promotion.kind, promotion.key] in night.stages


def _decide(ledger: Ledger, night: Night, run: Outcome, settings: NightlyConfig) -> None:
    training, gate = run.outputs[MAIN_TRAINING], run.outputs[PROMOTION].manifest.details
    night.scores, night.notes, night.measure = dict(gate["scores"]), gate["notes"], MEASURE
    for line in run.outputs[REPORT].manifest.details["headlines"]:
        if line["key"] == "skill/seen":
            night.scores["skill"] = {end: line[end] for end in ("value", "low", "high")}
    night.files = keep_model(ledger, night, training)
    night.run, night.fingerprint = run.identity, training.manifest.fingerprint
    night.suite = settings.suite
    night.objection = night.versus and objection(night.scores, settings.margin, settings.harm)
    if not night.objection and ledger.champion is not ledger.night(night.versus):
        console.warn("The champion was changed during the night, and that choice stands.")
        night.objection = "another champion was chosen by hand"
    night.promoted = not night.objection
    if night.promoted:
        ledger.crown(night)
    ledger.save()
