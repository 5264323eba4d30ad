"""The result of the item-pair method at one level."""

from dataclasses import dataclass

import pandas as pd

from pysemwrap.display.blocks import Block, Table
from pysemwrap.display.numbers import index, plain
from pysemwrap.display.result import Result
from pysemwrap.errors import OptionError
from pysemwrap.model.constraints import ADDED_ROLE
from pysemwrap.stats.indices import ALPHA


@dataclass(frozen=True, eq=False, repr=False)
class ItemPairs(Result):
    """The pair tests of one level.

    `sets` has each factor's maximal invariant sets, the chosen one first.
    """

    level: str
    tests: pd.DataFrame
    criterion: float
    sets: dict[str, list[tuple[str, ...]]]

    title = "Item pairs"

    def to_frame(self) -> pd.DataFrame:
        return self.tests.copy()

    def matrix(self, test: str = "p_diff", factor: str | None = None) -> pd.DataFrame:
        """P-values by pair: "p_diff" of the difference test, or "p_overall" of its model."""
        if test not in ("p_diff", "p_overall"):
            raise OptionError(f"test must be 'p_diff' or 'p_overall', not {test!r}.")
        tests = self.tests if factor is None else self.tests[self.tests["factor"] == factor]
        items = list(dict.fromkeys([*tests["item_a"], *tests["item_b"]]))
        matrix = pd.DataFrame(float("nan"), index=items, columns=items)
        for a, b, p in zip(tests["item_a"], tests["item_b"], tests[test], strict=True):
            matrix.loc[a, b] = matrix.loc[b, a] = p
        return matrix

    def blocks(self) -> list[Block]:
        shown: list[Block] = []
        for factor, sets in self.sets.items():
            below, above = self.matrix("p_diff", factor), self.matrix("p_overall", factor)
            rows = [
                [a, *((below if j < i else above).loc[a, b] for j, b in enumerate(below))]
                for i, a in enumerate(below)
            ]
            found = "; ".join("{" + ", ".join(items) + "}" for items in sets[:8]) or "none"
            note = (
                "Below the diagonal, the difference test; above it, the overall test of the pair's"
                f" model. A pair is rejected when its difference test has p < {self.criterion:.2g}"
                f" ({index(ALPHA)} over {len(self.tests)} tests). Invariant sets: {found}."
            )
            title = (
                f"P-values for equal {ADDED_ROLE[self.level].replace('second_', 'second-order ')}"
                f" in pairs, factor {factor}"
            )
            shown.append(
                Table(
                    title,
                    ["Item", *below.columns],
                    ["text"] + ["p"] * len(below),
                    plain(rows),
                    note,
                )
            )
        return shown
