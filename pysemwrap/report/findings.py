"""Everything that `analyze` found, in one place for the prose and the layout."""

from dataclasses import dataclass, field
from typing import TypeVar

from pysemwrap.analyses.ladder import Ladder
from pysemwrap.analyses.partial import PartialSearch
from pysemwrap.display.result import Result
from pysemwrap.fitting.fit import Fit

Kind = TypeVar("Kind", bound=Result)


@dataclass
class Findings:
    ladder: Ladder
    results: dict[str, Result] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def get(self, kind: type[Kind]) -> Kind | None:
        return next((result for result in self.results.values() if isinstance(result, kind)), None)

    @property
    def final(self) -> Ladder:
        """The partial ladder if the search got further than the full one."""
        search = self.get(PartialSearch)
        return search.ladder if search and search.level != self.ladder.level else self.ladder

    @property
    def fit(self) -> Fit:
        """The tightest model that is supported, or else the configural one."""
        return self.final[self.final.level or "configural"]
