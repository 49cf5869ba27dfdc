"""The built-in families, and those that other packages add."""

from dataclasses import fields
from importlib.metadata import entry_points

from tsloom.checks import check_choice
from tsloom.errors import InputError
from tsloom.registry import Registry
from tsloom.series import plug_ins
from tsloom.series.family import Family

ENTRY_POINTS = "tsloom.families"

FAMILIES: Registry[type[Family]] = Registry(
    ar="tsloom.series.families.ar:ARPrior",
    var="tsloom.series.families.var:VAR",
    arma="tsloom.series.families.arma:ARMA",
    seasonal_ar="tsloom.series.families.ar:SeasonalAR",
    nonlinear_ar="tsloom.series.families.nonlinear_ar:NonlinearAR",
    bounded_field="tsloom.series.families.bounded_field:BoundedField",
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
    file="tsloom.series.families.recorded:Recorded",
)


def find_family(name: str, key: str = "The family") -> tuple[type[Family], str]:
    """The class, and the version of its code, which for a plug-in covers its source.

    A package is imported only if it is used.
    """
    if name in FAMILIES:
        return FAMILIES[name], str(FAMILIES[name].revision)
    added = {point.name: point for point in entry_points(group=ENTRY_POINTS)}
    check_choice(key, name, [*FAMILIES, *added])
    point = added[name]
    try:
        family, source = plug_ins.load(point, Family)
    except Exception as error:
        raise InputError(f"Family {name} cannot be loaded from {point.value}: {error!r}") from error
    if not (isinstance(family, type) and issubclass(family, Family)):
        raise InputError(f"Family {name}: {point.value} must be a subclass of tsloom.Family.")
    if "__dataclass_fields__" not in vars(family) and vars(family).get("__annotations__"):
        raise InputError(f"Family {name}: put @dataclass(frozen=True) above {point.value}.")
    if missing := sorted(family.__abstractmethods__):
        raise InputError(f"Family {name}: {point.value} must define {', '.join(missing)}.")
    if taken := {"family", "weight"} & {item.name for item in fields(family)}:
        raise InputError(f"Family {name}: rename its setting {min(taken)}, which a mixture uses.")
    return family, f"{point.dist and point.dist.version}/{family.revision}/{source.digest}"
