"""Which studies share participants, and which links say so."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from registry.domain.records import Link, Model

Edges = Mapping[str, Collection[str]]
Routes = dict[str, tuple[str, ...]]
"""For each study that is reached, the first few studies on the way to it."""

_MOST_ON_ROUTE = 4


class Dependence(NamedTuple):
    study: str
    other: str
    link: Link | None
    """The one that joins them directly, if any does."""
    through: tuple[str, ...] = ()

    def shared(self, sizes: dict[str, int | None]) -> int | None:
        """The number of participants in both, where a direct link states or implies it."""
        if not self.link:
            return None
        known = [size for size in (sizes[self.study], sizes[self.other]) if size]
        is_implied = self.link.kind in ("same", "subset") and len(known) == 2
        return self.link.shared or (min(known) if is_implied else None)

    def __str__(self) -> str:
        if not (link := self.link):
            more = " and others" if len(self.through) == _MOST_ON_ROUTE else ""
            between = ", ".join(self.through[: _MOST_ON_ROUTE - 1])
            return f"{self.study} and {self.other} are linked through {between}{more}"
        if link.kind == "same":
            return f"{link.study} and {link.other} have the same participants"
        if link.kind == "subset":
            return f"{link.study} is a subset of {link.other}"
        if link.sign == "figures":
            return f"{link.study} and {link.other} report identical figures"
        count = {None: "participants", 1: "1 participant"}.get(link.shared)
        how = " (detected in the data)" if link.kind == "detected" else ""
        return f"{link.study} and {link.other} share {count or f'{link.shared} participants'}{how}"


class Lineage:
    """Declared links chain. A detected link joins its pair, and `independent` clears its pair.

    What holds for some people holds for every study that has them all. So a dependence passes up
    from a study to any that contains it: the `same`, the whole of a `subset`, or a detected copy.
    """

    def __init__(self, links: Iterable[Link]) -> None:
        self._declared, self._detected, self._reviews, self._joining = (
            defaultdict[str, dict[str, Link]](dict) for _ in range(4)
        )
        self._parts, self._wholes = (defaultdict[str, list[str]](list) for _ in range(2))
        links = sorted(links, key=lambda link: link.key)
        for link in links:
            by_kind = {"detected": self._detected, "independent": self._reviews}
            _join(by_kind.get(link.kind, self._declared), link)
        for link in links:
            review = self._reviews[link.study].get(link.other)
            if link.kind == "detected" and review and review.id > link.id:
                del self._detected[link.study][link.other], self._detected[link.other][link.study]
            elif link.kind != "independent":
                _join(self._joining, link)
                for part, whole in _containments(link):
                    self._parts[whole].append(part)
                    self._wholes[part].append(whole)
        self._linked = {name for link in links for name in (link.study, link.other)}
        self._dependents: dict[str, dict[str, Dependence]] = {}
        self._among: dict[frozenset[str], list[Dependence]] = {}

    def dependents(self, study: str) -> dict[str, Dependence]:
        """By name, the other studies that may hold some of its participants."""
        if study not in self._dependents:
            self._dependents[study] = {
                other: Dependence(study, other, self._direct(study, other), route[1:])
                for other, route in sorted(self._routes(study).items())
                if other != study and not self._is_cleared(study, other)
            }
        return self._dependents[study]

    def development(self, models: Sequence[Model]) -> dict[str, str]:
        """Why a study is not external to these models, for each that is not."""
        cohorts = [(model, cohort) for model in models for cohort in model.developed_on]
        reasons = {
            study: f"{dependence}, and {model.name} was developed on {cohort}."
            for model, cohort in reversed(cohorts)
            for study, dependence in self.dependents(cohort).items()
        }
        for model, cohort in reversed(cohorts):
            reasons[cohort] = f"{cohort} is development data of {model.name}."
        return reasons

    def among(self, studies: Collection[str]) -> list[Dependence]:
        """Each dependent pair, once."""
        linked = frozenset(self._linked.intersection(studies))
        if linked not in self._among:
            self._among[linked] = [
                dependence
                for study in sorted(linked)
                for other, dependence in self.dependents(study).items()
                if study < other and other in linked
            ]
        return self._among[linked]

    def connected(self, studies: Iterable[str]) -> set[str]:
        """These studies, and all that links other than reviews join them to."""
        return set(_reached(dict.fromkeys(studies, ()), self._joining))

    def links_within(self, studies: Collection[str]) -> list[Link]:
        """Those between these studies, but for detections that a review has cleared."""
        return [
            link
            for study in sorted(self._linked.intersection(studies))
            for edges in (self._declared, self._detected, self._reviews)
            for other, link in edges[study].items()
            if study < other and other in studies
        ]

    def links_bearing_on(self, studies: Collection[str]) -> list[Link]:
        """All that can decide whether two of these studies are dependent."""
        linked = self._linked.intersection(studies)
        seen, bearing = set[str](), set(linked)
        for study in linked:
            if study not in seen:
                seen |= (group := self.connected([study]))
                if len(group & linked) > 1:
                    bearing |= group
        return self.links_within(bearing)

    def is_outdated(self, review: Link) -> bool:
        """Whether this is a review that came before a match in the data, so did not weigh it."""
        if review.kind != "independent":
            return False
        parts = _reached({review.study: (), review.other: ()}, self._parts)
        detections = (pair for part in parts for pair in self._detected[part].items())
        return any(other in parts and link.id > review.id for other, link in detections)

    def groups(self, studies: Collection[str]) -> dict[str, str]:
        """A label for each study that it shares with all those that dependence connects it to."""
        edges = {study: self.dependents(study).keys() & studies for study in studies}
        labels: dict[str, str] = {}
        for study in sorted(studies):
            if study not in labels:
                labels |= dict.fromkeys(_reached({study: ()}, edges), study)
        return labels

    def _routes(self, study: str) -> Routes:
        """Down to its parts, across to whatever they are linked with, and up to the wholes."""
        parts = _reached({study: ()}, self._parts)
        met, chained = dict(parts), set[str]()
        for part, route in parts.items():
            for other in self._detected[part]:
                met.setdefault(other, (*route, part)[: _MOST_ON_ROUTE + 1])
            if part not in chained:
                chain = _reached({part: route}, self._declared)
                cleared = [other for other in self._reviews[part] if self._is_cleared(part, other)]
                met = {other: way for other, way in chain.items() if other not in cleared} | met
                chained.update(() if cleared else chain)
        return _reached(met, self._wholes)

    def _direct(self, study: str, other: str) -> Link | None:
        declared, detected = self._declared[study].get(other), self._detected[study].get(other)
        # The data show only a lower bound, so a link that gives the count outranks them.
        is_counted = declared and (declared.shared or declared.kind != "overlap")
        return declared if is_counted else detected or declared

    def _is_cleared(self, study: str, other: str) -> bool:
        review = self._reviews[study].get(other)
        return review is not None and not self.is_outdated(review)


def _join(edges: dict[str, dict[str, Link]], link: Link) -> None:
    edges[link.study][link.other] = edges[link.other][link.study] = link


def _containments(link: Link) -> list[tuple[str, str]]:
    """Each study of a link whose participants are all in the other, with that other."""
    declared = {"same": (link.study, link.other), "subset": (link.study,)}
    contained = declared.get(link.kind) or link.contained or ()
    return [(part, link.other if part == link.study else link.study) for part in contained]


def _reached(starts: Routes, edges: Edges) -> Routes:
    """The starts, and every study to which these edges lead from them, each by a short route."""
    routes = dict(starts)
    for study in (queue := list(starts)):
        for other in edges[study]:
            if other not in routes:
                routes[other] = (*routes[study], study)[: _MOST_ON_ROUTE + 1]
                queue.append(other)
    return routes
