"""The command line. Commands only delegate, and import the library only when they run."""

import gc
import io
import sys

from pysemwrap.cli.commands import app
from pysemwrap.errors import PysemwrapError


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # a redirected Windows console cannot write χ²
    gc.set_threshold(2000, 10, 1000)  # full collections would take a fifth of the imports' time
    try:
        app()
    except PysemwrapError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    finally:
        gc.freeze()  # and as much again at exit
