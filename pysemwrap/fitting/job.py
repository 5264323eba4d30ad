"""What every analysis starts from: a fitter, and the Fits made with it."""

from pysemwrap.errors import OptionError
from pysemwrap.fitting.comparison import Comparison, compare
from pysemwrap.fitting.context import Context
from pysemwrap.fitting.fit import Fit, make_fit
from pysemwrap.fitting.fitter import Fitter
from pysemwrap.model.constraints import Constraints


class Job:
    def __init__(
        self, fitter: Fitter, identification: str = "marker", notes: tuple[str, ...] = ()
    ) -> None:
        self.fitter, self.sample, self.layout = fitter, fitter.sample, fitter.plan.layout
        self.spec = self.layout.spec
        sample = self.sample
        self.context = Context(
            engine=fitter.engine.name,
            engine_version=fitter.engine.version(),
            method=fitter.method,
            identification=identification,
            group_name=sample.group_name,
            groups=tuple(sample.labels),
            used=tuple(g.n for g in sample.groups),
            dropped=tuple(g.dropped for g in sample.groups),
            unlabelled=sample.unlabelled,
            waves=sample.waves,
            cells=tuple(sample.cells),
            design=(("sampling weights",) if sample.weighted else ())
            + (("cluster-robust",) if sample.clustered else ()),
            notes=notes,
        )
        self._fits: dict[Constraints, Fit] = {}
        self._comparisons: dict[tuple[Constraints, Constraints], Comparison] = {}

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_fits": {}}  # pickling them would compute their standard errors

    def fit(self, constraints: Constraints) -> Fit:
        if constraints not in self._fits:
            self._fits[constraints] = make_fit(self.fitter, constraints, self.context)
        return self._fits[constraints]

    def compare(self, loose: Constraints, tight: Constraints) -> Comparison:
        if (loose, tight) not in self._comparisons:
            self._comparisons[loose, tight] = compare(self.fit(loose), self.fit(tight))
        return self._comparisons[loose, tight]

    def own(self, fit: object, purpose: str) -> Fit:
        """This job's Fit for the constraints of `fit`, which must be of this model and data."""
        if not isinstance(fit, Fit):
            raise OptionError(f"{purpose} takes a Fit, such as study.fit('scalar') or search.fit.")
        theirs = fit._estimates
        if theirs.fitter is not self.fitter:
            same_method = fit.context.method == self.context.method
            if (
                theirs.layout.spec != self.spec
                or theirs.fingerprint != self.sample.fingerprint
                or not same_method
            ):
                raise OptionError(
                    f"{purpose} got a Fit of another model, estimator or data set. Use one from"
                    " this Study."
                )
        mine = self.fit(theirs.constraints)
        mine.require_success(purpose)
        return mine
