"""The stages that pack a training's corpora."""

from dataclasses import replace

from tsloom.corpus.listing import Listing
from tsloom.errors import InputError
from tsloom.lake.benchmark_files import DEFAULT_DATA_DIR
from tsloom.lake.storage import expand_home
from tsloom.series.families.corpus import Corpus
from tsloom.series.priors import Mixture
from tsloom.suites.tasks import TasksKeys
from tsloom_pipeline.config.schema import Config
from tsloom_pipeline.studies.data_files import named_tasks, shipped_place
from tsloom_tasks.pack import Pack, PackSpec


def with_corpora(
    prior: Mixture, config: Config, section: str, suffix: str
) -> tuple[Mixture, dict[str, Pack]]:
    """A corpus then counts by its files, and not by where they are. The stages are by label."""
    families, stages = dict(prior.families), {}
    for label, one in prior.families.items():
        if isinstance(corpus := one.settings, Corpus):
            key = section.format(label)
            stages[label] = Pack(f"pack-{label}{suffix}", _spec(corpus, config, key), {}, key)
            families[label] = replace(one, settings=replace(corpus, path=label))
    return Mixture(families), stages


def places_of(corpus: Corpus, data_dir: str | None) -> list[str]:
    """A job looks where its submitter would."""
    if "://" in corpus.path:
        return [corpus.path]
    path, folder = expand_home(corpus.path), expand_home(data_dir or DEFAULT_DATA_DIR)
    sent = shipped_place(corpus.path)
    return [*filter(None, [sent]), *(str(one.absolute()) for one in (path, folder / path))]


def _spec(corpus: Corpus, config: Config, key: str) -> PackSpec:
    try:
        files = Listing.of(*places_of(corpus, config.data_dir))
    except (InputError, OSError) as error:
        raise InputError(f"{key}.path: {error}") from None
    tested = named_tasks("evaluate.tasks", config.keys(TasksKeys).tasks, config.data_dir)
    named = dict.fromkeys(stage.train.tasks for stage in config.by_stage().values())
    validated = tuple(
        one for file in named for one in named_tasks("train.tasks", file, config.data_dir)
    )
    columns = corpus.columns, corpus.id_column, corpus.time_column
    return PackSpec(files, *columns, corpus.most_steps, corpus.validation, tested, validated)
