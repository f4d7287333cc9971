"""Find studies whose reported figures are identical throughout, as those of one cohort are."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import combinations

from registry.domain.catalogue import Catalogue
from registry.domain.records import Estimate
from registry.stats.reported import standard_error
from registry.store import records
from registry.store.database import Connection

Pair = tuple[str, str]
"""Two studies, in order of name."""


def twins(
    connection: Connection, known: Catalogue, changed: Iterable[Estimate], linked: Collection[Pair]
) -> set[Pair]:
    """Those that are twins, of the linked pairs and of the pairs that share a changed figure."""
    wanted = {(_subject(figure, known), _numbers(figure, known)) for figure in changed}
    models = {subject[0] for subject, _ in wanted}
    alike = defaultdict(set)
    for figure in records.last_known(connection, Estimate.KIND, model=models):
        if _is_telling(figure):
            alike[_subject(figure, known), _numbers(figure, known)].add(figure.study)
    pairs = {*linked, *(pair for key in wanted for pair in combinations(sorted(alike[key]), 2))}

    figures = defaultdict[str, dict[object, Estimate]](dict)
    studies = {study for pair in pairs for study in pair}
    for figure in records.last_known(connection, Estimate.KIND, study=studies):
        figures[figure.study][_subject(figure, known)] = figure

    def are_twins(study: str, other: str) -> bool:
        ours, theirs = figures[study], figures[other]
        common = [(ours[subject], theirs[subject]) for subject in ours.keys() & theirs.keys()]
        agree = all(_agree(one, another, known) for one, another in common)
        return agree and any(_is_telling(one) for one, _ in common)

    return {pair for pair in pairs if are_twins(*pair)}


def _subject(figure: Estimate, known: Catalogue) -> tuple[str, str, str, object]:
    return figure.model, figure.prediction, figure.endpoint, known.metrics[figure.metric].family


def _numbers(figure: Estimate, known: Catalogue) -> tuple[float, ...]:
    """The figure and its uncertainty, in one sign and in the base unit."""
    metric = known.metrics[figure.metric]
    direction = metric.direction_to(known.families[metric.family][0])
    size = float(known.units[figure.unit].size) if figure.unit else 1
    width = (figure.ci_upper or 0) - (figure.ci_lower or 0)
    numbers = direction * figure.estimate, standard_error(figure) or 0, width
    return tuple(float(f"{number * size:.9g}") for number in numbers)


def _is_telling(figure: Estimate) -> bool:
    """A figure alone can agree by chance."""
    return figure.variance_from not in (None, "binomial")


def _agree(one: Estimate, another: Estimate, known: Catalogue) -> bool:
    counts = (one.participants, another.participants), (one.samples, another.samples)
    is_same_size = all(ours == theirs for ours, theirs in counts if ours and theirs)
    return is_same_size and _numbers(one, known) == _numbers(another, known)
