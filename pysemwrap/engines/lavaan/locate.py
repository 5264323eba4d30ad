"""Where R and rpy2 are: the private environment of `install-r`, or the user's own."""

import os
import shutil
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from platformdirs import user_data_path

_HERE = Path(__file__).parent
_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")

# lavaan makes many small objects, and R's default heap would be collected all the time.
_HEAP = {"R_NSIZE": "3000k", "R_VSIZE": "128M"}


@dataclass(frozen=True)
class Host:
    """A Python that can import rpy2, and the environment to start it in."""

    python: str
    environment: dict[str, str]

    @property
    def command(self) -> list[str]:
        # A wheel has r/ beside this file; a checkout has it at the top.
        folder = _HERE / "r" if (_HERE / "r").is_dir() else _HERE.parents[2] / "r"
        return [self.python, "-P", str(_HERE / "worker.py"), str(folder / "engine.R")]


def private_prefix() -> Path:
    """R does not run from a path with a space, such as macOS's Application Support."""
    if chosen := os.environ.get("PYSEMWRAP_R_PREFIX"):
        return Path(chosen).expanduser().absolute()
    usual = user_data_path("pysemwrap", appauthor=False)
    return (Path.home() / ".pysemwrap" if " " in str(usual) else usual) / "r"


def private_host(prefix: Path) -> Host:
    # The user's R and Python settings would outrank the private libraries.
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("R_", "PYTHON", "RPY2_"))}
    folders = (
        [prefix, prefix / "Library" / "bin", prefix / "Scripts"]
        if os.name == "nt"
        else [prefix / "bin"]
    )
    home = prefix / "lib" / "R"
    return Host(
        str(folders[0] / ("python.exe" if os.name == "nt" else "python")),
        inherited
        | _ONE_THREAD
        | _HEAP
        | {
            "PATH": os.pathsep.join([*map(str, folders), inherited.get("PATH", "")]),
            "R_HOME": str(home),
            "R_LIBS_USER": str(home / "library"),
            "R_ENVIRON_USER": os.devnull,
            "PYTHONNOUSERSITE": "1",
        },
    )


def find_hosts() -> list[Host]:
    """The candidates in order of preference. PYSEMWRAP_R_PYTHON names the only one to try."""
    own = dict(os.environ) | _ONE_THREAD | _HEAP
    if chosen := os.environ.get("PYSEMWRAP_R_PYTHON"):
        return [Host(chosen, own)]
    hosts = [host for host in [private_host(private_prefix())] if Path(host.python).exists()]
    if find_spec("rpy2") and (shutil.which("R") or "R_HOME" in os.environ):
        hosts.append(Host(sys.executable, own))
    return hosts
