"""The lavaan arguments that mean one Method on every supported version."""

from pysemwrap.model.method import Method


def lavaan_options(
    method: Method, *, means: bool, weighted: bool, clustered: bool
) -> dict[str, str | bool]:
    options: dict[str, str | bool] = {"estimator": method.estimator, "meanstructure": means}
    if method.estimator == "WLSMV":
        options["parameterization"] = "theta"
    if method.missing in ("fiml", "pairwise"):
        options["missing"] = "ml" if method.missing == "fiml" else "pairwise"
    if method.likelihood == "wishart":
        options["likelihood"] = "wishart"
    if weighted:
        options |= {"sampling.weights": "weight", "sampling.weights.normalization": "group"}
    if clustered:
        options["cluster"] = "cluster"
        if method.estimator == "MLR":
            options["observed.information"] = "hessian"  # 0.6-14 would scale by an approximation
    return options
