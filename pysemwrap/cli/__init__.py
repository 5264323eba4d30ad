"""The command line. Commands only delegate, and import the library only when they run."""

import io
import sys

from pysemwrap.cli.commands import app
from pysemwrap.errors import PysemwrapError


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # a redirected Windows console cannot write χ²
    try:
        app()
    except PysemwrapError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
