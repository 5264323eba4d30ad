"""The result of `power`."""

from dataclasses import dataclass

import pandas as pd

from pysemwrap.display.blocks import Block, table_of
from pysemwrap.display.result import Result


@dataclass(frozen=True, eq=False, repr=False)
class Power(Result):
    """`rejected` is a step's rate among the samples with a verdict, whatever lower steps gave."""

    table: pd.DataFrame
    sizes: list[int]
    replications: int
    failed: int
    seed: int
    engine: str

    title = "Power of the rules"

    def to_frame(self) -> pd.DataFrame:
        return self.table.copy()

    def blocks(self) -> list[Block]:
        levels, rules = self.table["level"].unique(), self.table["rule"].unique()
        wide = (
            self.table.pivot(index="rule", columns="level", values="rejected")
            .loc[rules]
            .reset_index()
        )
        note = (
            f"{self.replications:,} samples (seed {self.seed}; engine {self.engine}), of which"
            f" {self.failed} had a model without a result. The Monte Carlo standard error is at"
            f" most {50 / self.replications**0.5:.1f} points. Where the population is invariant, a"
            " rate is a false-alarm rate."
        )
        sizes = (
            f"{len(self.sizes)} groups of {self.sizes[0]:,}"
            if len(set(self.sizes)) == 1
            else "groups of " + ", ".join(f"{n:,}" for n in self.sizes)
        )
        return [
            table_of(
                f"How often each step is rejected, with {sizes}",
                wide,
                {"rule": ("Rule", "text")}
                | {level: (level.capitalize(), "percent") for level in levels},
                note,
            )
        ]
