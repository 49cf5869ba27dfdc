"""The evaluations. `suite.py` says what one is."""

from typing import TYPE_CHECKING

from tsloom.plug_ins.registry import Registry, resolved

if TYPE_CHECKING:
    from tsloom.report.view import View
    from tsloom.suites.suite import Suite

# By experiment, in the report's order.
SUITES: "Registry[type[Suite]]" = Registry(
    "tsloom.suites",
    "tsloom.suites.suite:Suite",
    tasks="tsloom.suites.tasks:Tasks",
    context="tsloom.suites.synthetic:Context",
    unseen="tsloom.suites.synthetic:Unseen",
    grid="tsloom.suites.synthetic:ShapeGrid",
    probe="tsloom.suites.probe:Probe",
    families="tsloom.suites.families:Families",
    real="tsloom.suites.real:Real",
    benchmarks="tsloom.suites.real:Benchmarks",
    generalization="tsloom.suites.generalization:Generalization",
    scaling="tsloom.suites.scaling:Scaling",
    theory_depth="tsloom.suites.theory:Depth",
    theory_limits="tsloom.suites.theory:Limits",
    theory_bound="tsloom.suites.theory:TrainedBound",
    long_horizon="tsloom.companions.attn_l_reg.suite:LongHorizon",
    streaming="tsloom.companions.stvnn.suites:Streaming",
    authors_protocol="tsloom.companions.stvnn.suites:AuthorsProtocol",
    stability="tsloom.companions.stvnn.suites:Stability",
    shifts="tsloom.companions.stvnn.suites:Shifts",
    unn="tsloom.companions.unn.suite:Points",
)


def view_of(experiment: str) -> "View":
    """A lake can hold results whose suite is not listed, such as a night's comparison."""
    place = SUITES[experiment].view if experiment in SUITES else "tsloom.report.view:View"
    return resolved(place)()
