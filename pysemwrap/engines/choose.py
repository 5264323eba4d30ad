"""Pick an engine by name. Only "auto" may fall back, and it says so."""

from pysemwrap.engines.base import Engine
from pysemwrap.engines.lavaan.engine import LavaanEngine
from pysemwrap.engines.semopy.engine import SemopyEngine
from pysemwrap.errors import EngineUnavailableError

ENGINES = ("auto", "lavaan", "semopy")


def choose_engine(name: str) -> tuple[Engine, tuple[str, ...]]:
    """The engine, and a note if it is the fallback."""
    if name == "semopy":
        return SemopyEngine(), ()
    lavaan = LavaanEngine()
    try:
        lavaan.version()
    except EngineUnavailableError:
        if name == "lavaan":
            raise
        return SemopyEngine(), (
            (
                "lavaan does not run here, so the semopy engine was used. To add lavaan, run:"
                " pysemwrap install-r"
            ),
        )
    return lavaan, ()
