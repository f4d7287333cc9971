"""Find studies whose reported figures are identical throughout, as those of one cohort are."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import combinations

from registry.domain.catalogue import Catalogue
from registry.domain.records import Estimate, Link
from registry.stats.reported import standard_error
from registry.store import records
from registry.store.database import Connection

_REASON = "They report identical figures."


def twins(figures: Iterable[Estimate], known: Catalogue) -> list[Link]:
    """A detected link for each pair of twins. `figures` are all that each of their studies has."""
    by_study = defaultdict[str, dict[object, Estimate]](dict)
    for figure in figures:
        # No factor converts a log intercept, so two in different units say nothing.
        if known.metrics[figure.metric].dimension != "log-concentration":
            by_study[figure.study][_subject(figure, known)] = figure

    def are_twins(study: str, other: str) -> bool:
        ours, theirs = by_study[study], by_study[other]
        return all(_agree(ours[key], theirs[key], known) for key in ours.keys() & theirs.keys())

    groups = _alike((figure for own in by_study.values() for figure in own.values()), known)
    pairs = {pair for studies in groups.values() for pair in combinations(sorted(studies), 2)}
    return [
        Link(study=a, other=b, kind="detected", sign="figures", reason=_REASON, contained=(a, b))
        for a, b in sorted(pairs)
        if are_twins(a, b)
    ]


def suspects(connection: Connection, known: Catalogue, changed: Collection[Estimate]) -> set[str]:
    """The studies that share a figure with one of those whose figures changed."""
    models, studies = {f.model for f in changed}, {f.study for f in changed}
    groups = _alike(records.last_known(connection, Estimate.KIND, model=models), known).values()
    return {study for group in groups if len(group) > 1 and group & studies for study in group}


def _alike(figures: Iterable[Estimate], known: Catalogue) -> defaultdict[object, set[str]]:
    """The studies that report each figure. One with no uncertainty can agree by chance."""
    groups = defaultdict[object, set[str]](set)
    for figure in figures:
        if figure.variance_from not in (None, "binomial"):
            groups[_subject(figure, known), _numbers(figure, known)].add(figure.study)
    return groups


def _subject(figure: Estimate, known: Catalogue) -> tuple[str, str, str, object]:
    return figure.model, figure.prediction, figure.endpoint, known.metrics[figure.metric].family


def _numbers(figure: Estimate, known: Catalogue) -> tuple[float, ...]:
    """The figure and its uncertainty, in one sign and in the base unit."""
    metric = known.metrics[figure.metric]
    direction = metric.direction_to(known.families[metric.family][0])
    size = float(known.units[figure.unit].size) if figure.unit else 1
    width = next((upper - lower for lower, upper in figure.ends.values()), 0)
    numbers = direction * figure.estimate, standard_error(figure) or figure.sd or 0, width
    return tuple(float(f"{number * size:.9g}") for number in numbers)


def _agree(one: Estimate, another: Estimate, known: Catalogue) -> bool:
    sizes = [f.participants or known.studies[f.study].participants for f in (one, another)]
    counts = sizes, (one.samples, another.samples)
    is_same_size = all(ours == theirs for ours, theirs in counts if ours and theirs)
    return is_same_size and _numbers(one, known) == _numbers(another, known)
