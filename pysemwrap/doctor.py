"""Check that each engine really fits a model, and say how to repair one that does not."""

import platform
from dataclasses import dataclass
from importlib.metadata import version

from pysemwrap import datasets
from pysemwrap.errors import PysemwrapError
from pysemwrap.study import Study

_PUBLISHED_CHISQ = 25.52  # the metric model of Gregorich's Table 2
_REPAIRS = {
    "lavaan": "pysemwrap install-r",
    "semopy": 'python -m pip install --force-reinstall "semopy==2.3.11" "scipy<2"',
}


@dataclass(frozen=True)
class Check:
    engine: str
    works: bool
    detail: str

    def __str__(self) -> str:
        return (
            f"{self.engine}: ok, {self.detail}"
            if self.works
            else f"{self.engine}: not working. {self.detail}\n  Repair: {_REPAIRS[self.engine]}"
        )


def versions() -> str:
    return f"pysemwrap {version('pysemwrap')} on Python {platform.python_version()}, " + ", ".join(
        f"{name} {version(name)}" for name in ("numpy", "scipy", "pandas")
    )


def check_engine(engine: str) -> Check:
    try:
        fit = Study(datasets.CESD_MODEL, datasets.cesd(), likelihood="wishart", engine=engine).fit(
            "metric"
        )
    except (PysemwrapError, ImportError) as error:
        return Check(engine, False, str(error).partition(" To set up")[0])
    chisq = fit.measures["chisq"]
    return Check(
        engine,
        abs(chisq - _PUBLISHED_CHISQ) < 0.005,
        f"version {fit.context.engine_version}, test fit chi-square {chisq:.2f} (published:"
        f" {_PUBLISHED_CHISQ})",
    )
