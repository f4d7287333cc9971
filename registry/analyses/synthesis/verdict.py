"""Does the model meet its acceptance limits? A pass must hold for a new setting, not on average."""

from collections.abc import Sequence
from math import inf

from registry.domain.records import INDIVIDUAL
from registry.domain.results import LeftOut, Synthesis, Verdict
from registry.domain.words import listed


def judge(
    result: Synthesis, alternatives: Sequence[Synthesis], left_out: Sequence[LeftOut]
) -> tuple[Verdict | None, str]:
    """The verdict and its reason. `alternatives` are the pool on own and on smoothed variances."""
    if result.prediction == INDIVIDUAL:
        return None, "Individual predictions get no verdict: they were fitted to the same samples."
    low, high = result.options["accept"]
    limits = -inf if low is None else low, inf if high is None else high
    verdict, reason = _by_intervals(result, *limits)
    if verdict != "pass":
        return verdict, reason
    outside = [
        each.study
        for each in left_out
        if each.rule == "usable-variance"
        and each.estimate is not None
        and not limits[0] <= each.estimate <= limits[1]
    ]
    if outside:
        return (
            "inconclusive",
            f"Left out for want of a variance, and outside the limits: {listed(outside)}.",
        )
    if any(_by_intervals(each, *limits)[0] != "pass" for each in alternatives):
        return "inconclusive", "The studies' own and smoothed variances give different verdicts."
    return verdict, reason


def _by_intervals(result: Synthesis, low: float, high: float) -> tuple[Verdict, str]:
    lower, upper = result.ci_lower, result.ci_upper
    if (upper is not None and upper < low) or (lower is not None and lower > high):
        return "fail", "The confidence interval lies wholly outside the limits."
    if result.options["method"] == "fixed":
        return "inconclusive", "A fixed-effect pool says nothing about a new setting."
    if result.k < 3:
        return "inconclusive", "With fewer than three studies, a new setting cannot be predicted."
    if result.pi_lower is None or result.pi_upper is None:
        return "inconclusive", "There is no prediction interval to hold against the limits."
    if low <= result.pi_lower and result.pi_upper <= high:
        return "pass", "The prediction interval lies within the limits."
    return "inconclusive", "The prediction interval reaches beyond the limits."
