"""Set up a private R with lavaan and rpy2 from conda-forge. It needs no root and no conda."""

import asyncio
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from pysemwrap.engines.lavaan.locate import private_host, private_prefix
from pysemwrap.engines.lavaan.pool import Worker, release
from pysemwrap.errors import EngineUnavailableError, OptionError

_PACKAGES = ("python 3.12.*", "r-base >=4.4", "rpy2 >=3.5")


def install_r(
    lavaan: str | None = None, *, say: Callable[[str], None], bars: bool
) -> tuple[Path, str]:
    """Returns the folder and lavaan's version. An installation that works is left alone."""
    prefix = private_prefix()
    if " " in str(prefix):
        raise OptionError(
            f"R does not run from a path with a space, as {str(prefix)!r} has. "
            "Set PYSEMWRAP_R_PREFIX to another folder."
        )
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{prefix}.lock"):
            found = _working_version(prefix)
            if found and (found == lavaan if lavaan else release(found) >= (0, 7)):
                return prefix, found
            _claim(prefix)
            say(f"Installing R, lavaan and rpy2 from conda-forge into {prefix} (about 1.5 GB) ...")
            asyncio.run(_install(prefix, lavaan, bars))
    except OSError as error:
        raise EngineUnavailableError(
            f"Cannot install into {prefix}: {error}. Free 2 GB, or set "
            "PYSEMWRAP_R_PREFIX to another folder."
        ) from None
    worker = Worker(private_host(prefix))
    worker.stop()
    return prefix, worker.version


def _working_version(prefix: Path) -> str | None:
    try:
        worker = Worker(private_host(prefix))
    except EngineUnavailableError:
        return None
    worker.stop()
    return worker.version


def _claim(prefix: Path) -> None:
    """Empty a broken or moved installation, but never a folder that holds anything else."""
    marker = prefix / ".pysemwrap"
    if marker.exists():
        shutil.rmtree(prefix)
    elif prefix.exists() and any(prefix.iterdir()):
        raise OptionError(
            f"{prefix} holds files that install-r did not put there. "
            "Set PYSEMWRAP_R_PREFIX to a new folder."
        )
    prefix.mkdir(exist_ok=True)
    marker.touch()


async def _install(prefix: Path, lavaan: str | None, progress: bool) -> None:
    import rattler

    wanted = f"r-lavaan =={lavaan.replace('-', '_')}" if lavaan else "r-lavaan >=0.7,<0.8"
    try:
        records = await rattler.solve(
            ["conda-forge"], [*_PACKAGES, wanted], virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(records, prefix, show_progress=progress)
    except Exception as error:  # rattler's errors share no base class
        raise EngineUnavailableError(
            f"Installing R from conda-forge failed: {error}\nCheck the network and "
            "run `pysemwrap install-r` again."
        ) from None
