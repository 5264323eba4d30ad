"""Measurement invariance by multi-group confirmatory factor analysis, on lavaan or semopy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pysemwrap.errors import (
    DataError,
    EngineUnavailableError,
    FileError,
    FitError,
    ModelError,
    OptionError,
    PysemwrapError,
)

if TYPE_CHECKING:
    from pysemwrap import datasets
    from pysemwrap.analyses.printed import judge
    from pysemwrap.fitting.comparison import Comparison, compare
    from pysemwrap.fitting.fit import Fit
    from pysemwrap.io.readers import read_data
    from pysemwrap.model.moments import Moments
    from pysemwrap.report.report import Report, load_report
    from pysemwrap.results.ladder import Ladder
    from pysemwrap.simulation.population import Population
    from pysemwrap.simulation.power import power
    from pysemwrap.stats.named_rules import RULES
    from pysemwrap.stats.rules import Rule
    from pysemwrap.study import Study
    from pysemwrap.studyfile import run

# Imported on first use, so that `pysemwrap --help` does not wait for pandas.
_HOMES = {
    "Comparison": "fitting.comparison",
    "Fit": "fitting.fit",
    "Ladder": "results.ladder",
    "Moments": "model.moments",
    "Population": "simulation.population",
    "RULES": "stats.named_rules",
    "Report": "report.report",
    "Rule": "stats.rules",
    "Study": "study",
    "compare": "fitting.comparison",
    "judge": "analyses.printed",
    "load_report": "report.report",
    "power": "simulation.power",
    "read_data": "io.readers",
    "run": "studyfile",
}

__all__ = [
    "RULES",
    "Comparison",
    "DataError",
    "EngineUnavailableError",
    "FileError",
    "Fit",
    "FitError",
    "Ladder",
    "ModelError",
    "Moments",
    "OptionError",
    "Population",
    "PysemwrapError",
    "Report",
    "Rule",
    "Study",
    "compare",
    "datasets",
    "judge",
    "load_report",
    "power",
    "read_data",
    "run",
]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("pysemwrap")
    if name == "datasets":
        return import_module("pysemwrap.datasets")
    if name in _HOMES:
        return getattr(import_module(f"pysemwrap.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'pysemwrap' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
