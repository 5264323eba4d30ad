"""The result of `equivalence`."""

from dataclasses import dataclass

import pandas as pd

from pysemwrap.display.blocks import Block, Paragraph, table_of
from pysemwrap.display.numbers import index
from pysemwrap.display.result import Result


@dataclass(frozen=True, eq=False, repr=False)
class Equivalence(Result):
    """`level` is the highest whose misfit, like all below it, is shown to be under `margin`."""

    margin: float
    level: str | None
    table: pd.DataFrame

    title = "Equivalence tests"

    def to_frame(self) -> pd.DataFrame:
        return self.table.copy()

    def blocks(self) -> list[Block]:
        columns = {
            "level": ("Level", "text"),
            "rmsea_d": ("RMSEA_D", "index"),
            "bound": ("Bound", "index"),
            "pvalue": ("p", "p"),
            "equivalent": ("Equivalent", "text"),
        }
        note = (
            "The bound is the upper end of the 90% interval: misfit any larger is rejected at the"
            " 5% level. The configural row tests that model's own RMSEA. A step that is not"
            " equivalent may only lack the sample size to show it."
        )
        reached = (
            f"up to the {self.level} level"
            if self.level
            else "for no level, since the configural model's is not"
        )
        return [
            Paragraph(f"Misfit is shown to be below {index(self.margin)} {reached}.", "key"),
            table_of(
                f"Is each step's misfit below {index(self.margin)}?",
                self.table.reset_index(),
                columns,
                note,
            ),
        ]

    def references(self) -> tuple[str, ...]:
        return ("yuan2016",)
