"""One run of the pipeline, from a config to published stages and their MLflow runs."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import replace
from functools import partial
from typing import Any

from tsloom.errors import InputError
from tsloom.lake.layout import Lake
from tsloom.lake.storage import Location
from tsloom_pipeline import doctor
from tsloom_pipeline.config.presets import to_yaml
from tsloom_pipeline.config.schema import Config
from tsloom_pipeline.console import err, warn
from tsloom_pipeline.engine.bars import Bars
from tsloom_pipeline.engine.locks import exclusive
from tsloom_pipeline.engine.made_model import MadeModel
from tsloom_pipeline.engine.outcome import Outcome
from tsloom_pipeline.engine.plan import RUN, Selection, Step, make_plan, select
from tsloom_pipeline.engine.preflight import checked_plan
from tsloom_pipeline.engine.records import RunRecord
from tsloom_pipeline.engine.run_locks import Pipeline, garbage_lock
from tsloom_pipeline.engine.work import carry_out, with_replanning
from tsloom_pipeline.model_sources import given_model, model_starts
from tsloom_pipeline.studies.given_models import evaluation_stages
from tsloom_pipeline.studies.graph import REPORT, build_stages
from tsloom_pipeline.tracking.marks import logged_link
from tsloom_pipeline.tracking.mirror import Mirror
from tsloom_pipeline.tracking.store import Store
from tsloom_tasks.cluster.capacity import await_capacity, live_nodes
from tsloom_tasks.cluster.connection import connect
from tsloom_tasks.stage import Stage
from tsloom_tasks.trial import Trial, loss_of


def plan_pipeline(
    config: Config, lake: Location, selection: Selection, needs_data: bool = True
) -> list[Step]:
    with model_starts(config.mlflow, lake) as starts:
        stages = build_stages(config, starts, partial(_loss_in, lake))
        if stages[-1].name != REPORT:
            warn("A search decides its later stages from these trials, so the plan ends with them.")
        return checked_plan(stages, lake, selection, needs_data)


def run_pipeline(
    config: Config,
    lake: Location,
    name: str = "pipeline",
    selection: Selection = Selection(),  # noqa: B008 (frozen)
    address: str | None = None,
) -> Outcome:
    """A search first takes a round for each look at its trials, all on one Ray."""
    with model_starts(config.mlflow, lake) as starts, ExitStack() as cluster:
        ran: set[Location] = set()
        while (stages := build_stages(config, starts, partial(_loss_in, lake)))[-1].name != REPORT:
            if selection.only or selection.start:
                raise InputError("The search has not ended. Run once without --only and --from.")
            if not ran:
                checked_plan(stages, lake, Selection())
                with redirect_stdout(sys.stderr):
                    cluster.enter_context(connect(address))
            done = run_stages(stages, config, lake, f"{name}, trials", Selection(), address)
            ran |= {step.folder for step in done.plan if step.action == RUN}
        outcome = run_stages(stages, config, lake, name, selection, address)
    steps = [replace(step, action=RUN) if step.folder in ran else step for step in outcome.plan]
    return replace(outcome, plan=steps)


def _loss_in(lake: Location, trial: Trial) -> float | None:
    published = Lake(lake).latest(trial.kind, trial.key, with_files=False)
    return loss_of(published) if published else None


def evaluate_models(
    models: Sequence[str],
    config: Config,
    lake: Location,
    selection: Selection = Selection(),  # noqa: B008 (frozen)
    address: str | None = None,
) -> Outcome:
    """On the config's suites, with no training."""
    with ExitStack() as downloads:
        given = {
            one: given_model(one, config.mlflow, lake, downloads) for one in dict.fromkeys(models)
        }
        stages = evaluation_stages(config, given)
        return run_stages(stages, config, lake, "evaluate", selection, address)


def run_stages(
    stages: Sequence[Stage[Any]],
    config: Config,
    lake: Location,
    name: str,
    selection: Selection,
    address: str | None,
) -> Outcome:
    """Where a stage fails, the error comes after all the work that does not need it."""
    store, pipeline = Store.locate(config.mlflow, lake), Pipeline.of(lake, stages)

    def run() -> Outcome:
        Lake(lake).check_writable()
        notice = "Waiting for another run of this pipeline on the same lake."
        with exclusive(pipeline.lock, lambda: err.print(notice)), ExitStack() as stack:
            # The record keeps `lake gc` off the stages that the plan counts on.
            with exclusive(garbage_lock(lake), lambda: err.print("Waiting for `lake gc`.")):
                plan = make_plan(stages, Lake(lake), selection)  # another run may have done work
                work = [step for step in plan if step.action == RUN]
                doctor.enforce([doctor.check_disk(lake, work)], warn)
                record = RunRecord.begin(pipeline, name, to_yaml(store.as_recorded(config)), plan)

            # With nothing to run and nothing to log, neither Ray nor MLflow is imported.
            if not (work or selection.force) and (link := logged_link(store, record)):
                outputs = {step.stage.name: step.cached for step in plan if step.cached}
                return Outcome(plan, outputs, link, record.identity)

            bars = stack.enter_context(Bars(work))
            if work:
                bars.status("Starting Ray")
                stack.enter_context(_cluster_for(work, config, store, address))
            bars.status("Opening MLflow")
            mirror = Mirror(store, record, plan)
            bars.status(None)

            selected = select(stages, selection)
            if selection.force:
                pipeline.begin_forced(selected, {one.name: one.generation for one in record.stages})
            with mirror.closing():
                planned = Outcome(plan, {}, mirror.link, record.identity)
                outcome = carry_out(planned, Lake(lake), config.cluster, bars, mirror)
            if made := MadeModel.of(record.stages, outcome.outputs):
                made.write_card()
            if selection.force:
                pipeline.end_forced(selected)
            return outcome

    return with_replanning(partial(checked_plan, stages, lake, selection), run)


@contextmanager
def _cluster_for(
    work: Sequence[Step], config: Config, store: Store, address: str | None
) -> Iterator[None]:
    # Ray prints each worker's death to stdout, which is for results.
    with redirect_stdout(sys.stderr), connect(address):
        # An embedded Ray cannot grow, and its one node is the driver's own machine.
        is_remote = bool(address) or len(live_nodes()) > 1
        patience = config.cluster if is_remote else replace(config.cluster, autoscaling=False)
        for need in dict.fromkeys(step.stage.need for step in work):
            await_capacity(need, patience, err.print)
        if is_remote or any(step.stage.need.gpus for step in work):
            doctor.enforce(doctor.check_nodes(store.lake, store, work), warn)
        yield
