"""Every public call on both engines, small and ten times larger, beside plain R."""

import json
import sys
import tempfile
from pathlib import Path

import pysemwrap as sw
from benchmarks.inputs import ML, SIZES, generate
from benchmarks.measure import best_of, in_fresh_process, print_sized, warm_up
from benchmarks.plain import in_r


def _of_fit(method, *arguments):
    return lambda study: getattr(study, method)(study.fit("scalar", ["x2 ~ 1"]), *arguments)


def _power(study):
    population = sw.Population.from_fit(study.fit("scalar"))
    return sw.power(population, 400, replications=10, engine=study.engine, **ML)


def _saved(study):
    report = study.analyze()
    with tempfile.TemporaryDirectory() as folder:
        for suffix in ("html", "docx", "tex", "md", "xlsx", "json"):
            report.save(Path(folder, f"report.{suffix}"))


# Each call, and the function of plain.R that does the same.
CALLS = {
    "Study": (lambda study: study, None),
    "fit, with errors": (lambda study: study.fit("scalar").parameters, "estimates"),
    "compare": (lambda study: sw.compare(study.fit("metric"), study.fit("scalar")), "compare"),
    "ladder": (lambda study: study.ladder(), "ladder"),
    "describe": (lambda study: study.describe(), "describe"),
    "dimensions": (lambda study: study.dimensions(), "dimensions"),
    "partial, score": (lambda study: study.partial(rule="chisq"), "partial"),
    "partial, pairs": (lambda study: study.partial(method="pairs", rule="chisq"), "item_pairs"),
    "pairwise": (lambda study: study.pairwise(), "pairwise"),
    "latent_differences": (_of_fit("latent_differences"), "latent"),
    "observed_differences": (_of_fit("observed_differences"), "observed"),
    "calibration": (_of_fit("calibration", "x2", 1.0), "calibration"),
    "reliability": (_of_fit("reliability"), None),
    "effect_sizes": (_of_fit("effect_sizes"), None),
    "effect_sizes, 20 samples": (_of_fit("effect_sizes", 20), None),
    "selection": (_of_fit("selection", 0.25), None),
    "permutation, 20": (lambda study: study.permutation("metric", 20), "permutation_20"),
    "equivalence": (lambda study: study.equivalence(), "ladder"),
    "alignment": (lambda study: study.alignment(), "alignment"),
    "crosscheck": (lambda study: study.crosscheck(), None),
    "syntax": (lambda study: study.syntax(), "syntax"),
    "power, 10": (_power, "power_10"),
    "analyze": (lambda study: study.analyze(), None),
    "analyze, six files": (_saved, None),
}


def run(rscript, seed, only):
    def timings(name, size):
        job, inputs = CALLS[name][1], generate(*SIZES[size], seed)
        plain = job and in_r(rscript, job, *inputs, ML, 3 if size == "small" else 1)[:2]
        engines = ("lavaan", "semopy")
        return plain, *(in_fresh_process(__spec__.name, name, e, size, seed) for e in engines)

    print_sized("Call", (name for name in CALLS if not only or only in name), timings)


def _time(name, engine, size, seed):
    model, data = generate(*SIZES[size], int(seed))
    warm_up(engine)
    call = CALLS[name][0]
    return best_of(lambda: call(sw.Study(model, data, group="group", engine=engine, **ML)), 2, 3)[0]


if __name__ == "__main__":
    print(json.dumps(_time(*sys.argv[1:])))
