"""Samples below quantification, against the simulated values that the limit hid."""

import numpy as np
import pytest

from registry.stats.study import Samples, difference
from tests.study.studies import METRICS, estimates, simulated
from tests.study.twins import naive, rows_of

LIMIT = 1.9  # Hides about 30% of the samples.
COMPLETED = [
    name for name in METRICS if not any(word in name for word in ("npde", "wobble", "divergence"))
]


@pytest.fixture(scope="module")
def large():
    columns = simulated(1, 4000, lloq=LIMIT)
    return rows_of(columns), estimates(**columns)


@pytest.mark.parametrize("name", [name for name in COMPLETED if name != "interval-coverage-95"])
def test_a_large_study_gives_what_it_would_without_the_limit(large, name):
    rows, results = large
    result = results[name]
    assert result.set_aside == 0
    assert result.estimate == pytest.approx(naive(METRICS[name], rows), abs=2 * result.se)


def test_leaving_them_out_would_not(large):
    rows, results = large
    quantified = [row for row in rows if not row["blq"]]
    assert naive(METRICS["average-fold-error"], quantified) < results["average-fold-error"].ci_lower


@pytest.mark.parametrize(
    "name", ["average-fold-error", "within-30", "median-relative-error", "varvel-mdpe"]
)
def test_the_standard_error_includes_that_of_the_line(name):
    """With most samples censored, the line supplies much of it."""
    results = [
        estimates([METRICS[name]], **simulated(seed, 60, lloq=4))[name] for seed in range(200)
    ]
    scatter = np.std([result.estimate for result in results])
    assert np.mean([result.se for result in results]) == pytest.approx(scatter, rel=0.15)


def test_two_models_are_compared_on_the_unquantified_samples_too():
    first = simulated(2, 1000, lloq=LIMIT)
    second = first | {"predicted": 1.3 * first["predicted"]}
    result = difference(Samples.of(**first), Samples.of(**second), METRICS["within-30"])
    hidden = np.subtract(*(naive(METRICS["within-30"], rows_of(each)) for each in (first, second)))
    assert result.set_aside == 0
    assert result.ci_lower < hidden < result.ci_upper
