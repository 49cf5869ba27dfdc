"""`tsloom config` and `tsloom sample`: a look at a config, before any run."""

from pathlib import Path
from typing import Annotated

import typer

from tsloom.errors import InputError
from tsloom_pipeline.cli.options import Overrides, Source, path_option


def config(source: Source, overrides: Overrides = None) -> None:
    """Print every key of a config, as YAML to edit and run."""
    from tsloom_pipeline.config.presets import load_config, to_yaml

    print(to_yaml(load_config(source, overrides or ())), end="")


def sample(
    source: Source,
    overrides: Overrides = None,
    out: Annotated[Path, path_option("FILE", "The PNG file to write.")] = Path("samples.png"),
    series: Annotated[
        int | None, typer.Option(min=1, max=48, help="Of each family. Default: 4, or 12 of one.")
    ] = None,
) -> None:
    """Draw a sheet of sample series from a config's prior."""
    from tsloom.report.data_charts import sample_sheet
    from tsloom.series.families.corpus import Corpus
    from tsloom.series.priors import Mixture
    from tsloom_pipeline.cli import inputs, outputs
    from tsloom_pipeline.config.presets import load_config
    from tsloom_pipeline.console import warn
    from tsloom_pipeline.studies.recorded_files import mixture_with_files

    config = load_config(source, overrides or ())
    outputs.check("--out", out, inputs.of_config(source, config), [".png"])
    families = mixture_with_files(config).families
    prior = Mixture({k: one for k, one in families.items() if not isinstance(one.settings, Corpus)})
    if len(prior.families) < len(families):
        unread = "A corpus is read by Ray tasks, in a run, so the sheet cannot show it."
        if not prior.families:
            raise InputError(unread)
        warn(unread)
    prior.check_feasible(config.data.family_section, config.series_length)
    each = series or (12 if len(prior.families) == 1 else 4)
    outputs.write(out, sample_sheet(prior, each, config.series_length, config.seed))
    print(out)
