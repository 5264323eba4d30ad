"""The result of `judge`."""

from dataclasses import dataclass

import pandas as pd

from pysemwrap.display.blocks import Block, Paragraph, table_of
from pysemwrap.display.result import Result
from pysemwrap.stats.decisions import Decision, reached_words
from pysemwrap.stats.rules import Rule


@dataclass(frozen=True, repr=False)
class Judgement(Result):
    level: str | None
    decisions: dict[str, Decision]
    rule: Rule

    title = "Verdict from printed indices"

    def to_frame(self) -> pd.DataFrame:
        columns = {
            "verdict": reached_words(self.decisions),
            "reason": {level: d.reason for level, d in self.decisions.items()},
        }
        return pd.DataFrame(columns).rename_axis("level")

    def blocks(self) -> list[Block]:
        columns = {name: (name.capitalize(), "text") for name in ("level", "verdict", "reason")}
        return [
            table_of(f"Rule {self.rule.name}", self.to_frame().reset_index(), columns),
            Paragraph(f"Level reached: {self.level or 'none'}.", "key"),
        ]
