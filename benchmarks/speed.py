"""python -m benchmarks.speed: all timings, as the Markdown tables of docs/speed.md."""

import argparse

from benchmarks import calls, commands, large, versus
from pysemwrap.engines.lavaan.locate import private_prefix

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "--part", choices=("versus", "calls", "commands", "large"), help="only this table"
)
parser.add_argument("--only", help="only rows whose name holds this text")
parser.add_argument(
    "--rscript",
    default=str(private_prefix() / "bin" / "Rscript"),
    help="an Rscript with lavaan 0.7, semTools and sirt",
)
parser.add_argument(
    "--data", help="a folder with bfi.csv, self_esteem.tsv and pisa2009_reading.csv"
)
parser.add_argument(
    "--seed", type=int, default=1, help="another seed gives inputs that nothing was tuned on"
)
given = parser.parse_args()

if given.part in (None, "versus"):
    versus.run(given.rscript, given.data, given.seed, given.only)
if given.part in (None, "calls"):
    calls.run(given.rscript, given.seed, given.only)
if given.part in (None, "commands"):
    commands.run(given.rscript, given.seed, given.only)
if given.part in (None, "large"):
    large.run(given.data, given.seed, given.only)
