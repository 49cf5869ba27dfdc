"""The built-in families, and those that plug-ins add."""

from tsloom.plug_ins.registry import Registry
from tsloom.series.family import Family

FAMILIES: Registry[type[Family]] = Registry(
    "tsloom.families",
    "tsloom.series.family:Family",
    ("family", "weight"),
    ar="tsloom.series.families.ar:ARPrior",
    var="tsloom.series.families.var:VAR",
    arma="tsloom.series.families.arma:ARMA",
    seasonal_ar="tsloom.series.families.ar:SeasonalAR",
    nonlinear_ar="tsloom.series.families.nonlinear_ar:NonlinearAR",
    bounded_field="tsloom.series.families.bounded_field:BoundedField",
    seasonal_field="tsloom.series.families.bounded_field:SeasonalField",
    gaussian_process="tsloom.series.families.gaussian_process:GaussianProcess",
    trend_seasons="tsloom.series.families.trend_seasons:TrendSeasons",
    regimes="tsloom.series.families.regimes:Regimes",
    heavy_tails="tsloom.series.families.shocks:HeavyTails",
    spikes="tsloom.series.families.shocks:Spikes",
    counts="tsloom.series.families.counts:Counts",
    lifelike="tsloom.series.families.lifelike:Lifelike",
    blends="tsloom.series.families.lifelike.blends:Blends",
    driven="tsloom.series.families.lifelike.driven:Driven",
    weeks="tsloom.series.families.lifelike.weeks:Weeks",
    walks="tsloom.series.families.lifelike.walks:Walks",
    smoothed_gaussian="tsloom.companions.stvnn.families:SmoothedGaussian",
    shifting_ar="tsloom.companions.stvnn.families:ShiftingAR",
    unn="tsloom.companions.unn.family:UnorderedPoints",
    corpus="tsloom.series.families.corpus:Corpus",
    file="tsloom.series.families.recorded:Recorded",
)
