"""Random histories of a SIMULATED registry, and what must hold at the end of any of them."""

import random
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import combinations, count

import numpy as np
import pandas as pd
from pytest import approx

from registry import InvalidInput, Registry
from registry.domain.records import Link
from registry.gate.lineage import Lineage
from registry.store import records
from tests.builders import add, add_studies, estimate

STUDIES, MODELS = "abcde", "mn"
FIXING = {"supersede": True, "reason": "changed"}
TRUE_MASS, TRUE_FACTOR = 250, "0.01"
PER_MICROMOLE = {"µmol/L": 1, "mg/L": 0.25, "ng/mL": 250, "own": 0.025}
# Each person's series is their own, and long enough to be recognised alone.
SERIES = np.random.default_rng(0).lognormal(3, 0.8, (80, 8))
ERRORS = np.random.default_rng(1).lognormal(0, 0.3, SERIES.shape)


@dataclass(frozen=True)
class Rows:
    people: frozenset
    unit: str
    bias: float
    is_retracted: bool = False
    is_purged: bool = False

    def frame(self, model, study, people=None):
        people = sorted(people or self.people)
        observed = SERIES[people] * PER_MICROMOLE[self.unit]
        return pd.DataFrame(
            {
                "participant": np.repeat([f"{study}{person}" for person in people], 8),
                "time": np.tile(np.arange(8.0), len(people)),
                "observed": observed.ravel(),
                "predicted": (observed * ERRORS[people] * self.bias).ravel(),
            }
        ).assign(model=model, study=study, prediction="population", unit=self.unit, time_unit="h")


@dataclass
class Records:
    """The last content of everything, from which a registry can be built afresh."""

    molar_mass: int = TRUE_MASS
    unit: str | None = "mg/L"
    factor: str = TRUE_FACTOR
    cohorts: dict = field(default_factory=lambda: {model: set() for model in MODELS})
    sets: dict = field(default_factory=dict)
    figures: dict = field(default_factory=dict)
    retracted_figures: set = field(default_factory=set)
    links: dict = field(default_factory=dict)

    def describe(self, reg):
        add(reg, "units", {"name": "own", "dimension": "mass", "factor": self.factor}, **FIXING)
        for model, cohorts in self.cohorts.items():
            values = {
                "name": model,
                "analyte": "x",
                "specification": model,
                "parent": "m" if model == "n" else None,
                "developed_on": "|".join(cohorts),
                "not_developed_on": "|".join(set(STUDIES) - cohorts),
            }
            add(
                reg, "models", values | {"molar_mass": self.molar_mass, "unit": self.unit}, **FIXING
            )

    def build(self, reg, is_outdated):
        add_studies(reg, *STUDIES)
        self.describe(reg)
        add_links(reg, [link for link in self.links.values() if is_outdated(link)])
        for key, rows in reversed(self.sets.items()):
            reg.add("predictions", rows.frame(*key))
        for row in reversed(self.figures.values()):
            add(reg, "estimates", row)
        add_links(reg, self.links.values())
        for key, rows in self.sets.items():
            if rows.is_retracted:
                retract(reg, "predictions", *key)
        for key in self.retracted_figures:
            retract(reg, "estimates", *key)


class History:
    def __init__(self, backend, folder, seed):
        self.backend, self.random, self.steps = backend, random.Random(seed), []
        self.folders = (folder / f"{seed}-{number}" for number in count())
        self.reg, self.centre = Registry.open(backend.fresh()), Registry.open(backend.fresh())
        self.records, self.ever_purged = Records(), set()
        self.records.build(self.reg, None)
        for place, study in enumerate(STUDIES[:4]):
            self.put("m", study, self.some_rows(range(10 * place, 10 * place + 5)))

    def run(self, length):
        steps = [self.bring, self.append, self.copy, self.report, self.describe, self.describe]
        steps += [self.retract, self.link, self.purge, self.restore, self.exchange, self.sync]
        for step in self.random.choices(steps, k=length):
            self.steps.append((step.__name__, step()))

    # Steps. Each gives what it did, for the message of a failure.

    def bring(self):
        first = self.random.randrange(70)
        return self.put(*self.some_key(), self.some_rows(range(first, first + 5)))

    def copy(self):
        source = self.random.choice(list(self.records.sets.values()))
        rows = self.some_rows(source.people)
        unit = self.random.choice([rows.unit, source.unit])
        return self.put(*self.some_key(), replace(rows, unit=unit))

    def append(self):
        key, rows = self.random.choice(list(self.records.sets.items()))
        if not (rows.is_purged or rows.is_retracted):
            month = {*self.random.sample(range(80), 2), min(rows.people)}
            self.reg.add("predictions", rows.frame(*key, month), append=True)
            self.records.sets[key] = replace(rows, people=rows.people | month)
            return key, month
        return None

    def report(self):
        key = model, study = self.some_key()
        unit = self.random.choice(["mg/L", "own"])
        row = estimate(study, self.random.randint(1, 3), model=model, unit=unit)
        add(self.reg, "estimates", row, **FIXING)
        self.records.figures[key] = row
        self.records.retracted_figures.discard(key)
        return row

    def describe(self):
        name, value = self.random.choice(
            [
                *(("molar_mass", mass) for mass in (TRUE_MASS, TRUE_MASS, 25)),
                *(("factor", factor) for factor in (TRUE_FACTOR, TRUE_FACTOR, "0.1")),
                *(("unit", unit) for unit in ("mg/L", "own", None)),
                ("cohorts", {model: set(self.random.sample(STUDIES, 1)) for model in MODELS}),
                ("cohorts", {model: set() for model in MODELS}),
            ]
        )
        setattr(self.records, name, value)
        self.records.describe(self.reg)
        return name, value

    def retract(self):
        model, study = key = self.some_key()
        is_whole_study = self.random.random() < 0.5
        keys = {(model, study) for model in MODELS} if is_whole_study else {key}
        if is_whole_study:
            self.reg.retract("study", study, reason="withdrawn")
            add_studies(self.reg, study)
        else:
            retract(self.reg, "predictions", model, study)
            retract(self.reg, "estimates", model, study)
        for gone in keys & self.records.sets.keys():
            self.records.sets[gone] = replace(self.records.sets[gone], is_retracted=True)
        self.records.retracted_figures |= keys & self.records.figures.keys()
        return keys

    def link(self):
        study, other = self.random.sample(STUDIES, 2)
        kind = self.random.choice(["same", "subset", "overlap", "independent"])
        pair = tuple(sorted((study, other)))
        if kind == "independent" and pair in detected(self.reg):
            return None
        link = Link(study=study, other=other, kind=kind, reason=f"step {len(self.steps)}")
        add_links(self.reg, [link])
        self.records.links[link.key] = link
        return link

    def purge(self):
        self.reg.purge(study := self.random.choice(STUDIES), reason="ended")
        self.mark_purged({study})
        return study

    def restore(self):
        rows = self.random.choice(["with", "without", "brought back"])
        if rows != "with":
            self.reg.sync()
            self.describe()
        self.reg.export(folder := next(self.folders), with_rows=rows == "with")
        Registry.restore(location := self.backend.nowhere(), folder)
        self.reg = Registry.open(location)
        kept = {k: s for k, s in self.records.sets.items() if not (s.is_purged or s.is_retracted)}
        if rows != "with":
            self.mark_purged(set(STUDIES))
        for key, before in kept.items() if rows == "brought back" else ():
            assert self.reg.add("predictions", before.frame(*key)).added["predictions"] == 1
            self.records.sets[key] = before
        return rows

    def exchange(self):
        if not (self.reg.rows("predictions").rows or self.reg.rows("estimates").rows):
            return
        self.reg.export_summaries(folder := next(self.folders))
        try:
            self.centre.import_files(folder, **FIXING)
        except InvalidInput as error:
            if "Where it is wrong, correct it" not in str(error):
                raise
            unit = {"name": "own", "dimension": "mass", "factor": self.records.factor}
            self.centre.add_record("units", unit, **FIXING)
            for row in self.centre.rows("models").rows:
                mass = {"name": row["name"], "molar_mass": self.records.molar_mass}
                self.centre.add_record("models", mass, **FIXING)
            self.centre.import_files(folder, **FIXING)
        for row in self.centre.rows("models").rows:
            here, there = (
                r.check(row["name"], "mean-error", unit="mg/L") for r in (self.reg, self.centre)
            )
            assert figures(there) == approx(figures(here)), self.steps
            pooled_there = {study.study for study in there.studies}
            assert pooled_there <= {study.study for study in here.studies}, self.steps
            if there.ok:
                assert not lineage(self.reg).among(pooled_there), self.steps

    def sync(self):
        assert self.reg.sync().failures == ()

    # What must hold

    def check(self):
        """Gives whether the results could be held against those of a fresh registry."""
        claimed = results(self.reg)
        self.sync()
        self.check_nobody_is_pooled_twice()
        assert self.reg.verify().faults == (), self.steps
        assert self.centre.verify().faults == (), self.steps

        fresh, known = Registry.open(self.backend.fresh()), lineage(self.reg)
        reviews = {link.key: link for link in known.links_within(STUDIES)}
        self.records.build(fresh, lambda link: known.is_outdated(reviews[link.key]))
        differing = detected(self.reg).items() ^ detected(fresh).items()
        assert all(self.ever_purged & set(pair) for pair, _ in differing), (differing, self.steps)
        if differing:  # purged rows keep the links that they had, and can gain few
            return False
        fresh.sync()
        expected, now = results(fresh), results(self.reg)
        assert now.keys() == expected.keys(), self.steps
        for key, (words, numbers) in (*claimed.items(), *now.items()):
            assert (words, numbers) == (expected[key][0], approx(expected[key][1])), (
                key,
                self.steps,
            )
        return True

    def check_nobody_is_pooled_twice(self):
        held = self.records
        is_true = (held.molar_mass, held.factor) == (TRUE_MASS, TRUE_FACTOR)

        def share(study, other):
            sets = ([r for (_, s), r in held.sets.items() if s == name] for name in (study, other))
            ours, theirs = sets
            return any(
                (a.people, a.unit) == (b.people, b.unit)
                if self.ever_purged & {study, other}
                else a.people & b.people and (is_true or a.unit == b.unit)
                for a in ours
                for b in theirs
            )

        for row in self.reg.rows("syntheses", {"status": "pooled"}).rows:
            pooled = [study.study for study in self.reg.show(row["id"]).studies]
            fitted = held.cohorts["m"] | held.cohorts[row["model"]]
            pairs = [*combinations(pooled, 2), *((s, cohort) for s in pooled for cohort in fitted)]
            assert not [pair for pair in pairs if len(set(pair)) == 1 or share(*pair)], self.steps

    def some_key(self):
        return self.random.choice("mmn"), self.random.choice(STUDIES)

    def some_rows(self, people):
        unit, bias = self.random.choice(list(PER_MICROMOLE)), self.random.choice([0.9, 1.2])
        return Rows(frozenset(people), unit, bias)

    def put(self, model, study, rows):
        self.reg.add("predictions", rows.frame(model, study), **FIXING)
        self.records.sets[model, study] = rows
        return model, study, rows

    def mark_purged(self, studies):
        for (model, study), rows in self.records.sets.items():
            if study in studies:
                self.records.sets[model, study] = replace(rows, is_purged=True)
                self.ever_purged.add(study)


def add_links(reg, links):
    for link in links:
        row = {name: getattr(link, name) for name in ("study", "other", "kind", "reason")}
        add(reg, "links", row, **FIXING)


def retract(reg, kind, model, study):
    for row in reg.rows(kind, {"model": model, "study": study}).rows:
        reg.retract(kind, row["id"], reason="withdrawn")


def lineage(reg):
    with reg.database.reading() as connection:
        return Lineage(records.current(connection, Link.KIND))


def detected(reg):
    rows = reg.rows("links", {"kind": "detected"}).rows
    return {(r["study"], r["other"]): (r["shared"], tuple(r["contained"] or ())) for r in rows}


def figures(ruling):
    return {row.study: row.estimate for row in (*ruling.studies, *ruling.left_out) if row.estimate}


def results(reg):
    """What a registry calls current. A pool that has shrunk below two studies lingers, refused."""
    found, shown = {}, cache(reg.show)
    for row in reg.rows("evaluations", {"stale": False}).rows:
        # A purged log intercept does not convert, and no pool has its line refitted in a unit.
        if row["metric"] != "log-calibration-intercept" and not shown(row["id"]).options:
            words = row["unit"], bool(row["not_external"])
            found[row["model"], row["study"], row["metric"]] = words, [row["estimate"], row["se"]]
    for metric in ("mean-error", "rmse", "within-30"):
        for row in reg.rows("syntheses", {"stale": False, "metric": metric}).rows:
            if (pool := reg.show(row["id"])).k >= 2:
                left_out = [(left.study, left.rule) for left in pool.left_out]
                words = pool.unit, left_out, [(r.rule, r.studies) for r in pool.refusals]
                numbers = [pool.estimate, pool.ci_upper, *(row.estimate for row in pool.studies)]
                found[pool.model, metric] = words, numbers
    return found
