"""Simulated studies, as lists of series, and ways in which a second release may differ."""

import numpy as np

from registry.overlap import Cohort, pack, shared_participants

MOLAR_MASS = 1449.3


def monitored(random, participants=40, samples=(1, 4), level=15.0, between=0.35, within=0.25):
    """Routine monitoring: levels that scatter around each participant's own."""
    sizes = random.integers(samples[0], samples[1] + 1, participants)
    return [level * random.lognormal(random.normal(0, between), within, n) for n in sizes]


def profiled(random, participants=20, samples=12, between=0.3, within=0.12):
    """One protocol: the same dose, and the same sampling times on a two-phase decline."""
    hours = np.geomspace(0.1, 24, samples)
    a, alpha, b, beta = random.lognormal(0, between, (4, participants, 1))
    curves = 40 * a * np.exp(-1.5 * alpha * hours) + 10 * b * np.exp(-0.1 * beta * hours)
    return list(curves * random.lognormal(0, within, curves.shape))


def decimals(study, places):
    return [np.round(series, places) for series in study]


def digits(study, count):
    return [np.array([float(f"{value:.{count}g}") for value in series]) for series in study]


def molar(study):
    """From mg/L to µmol/L."""
    return [series * 1000 / MOLAR_MASS for series in study]


def cohort(name, study, scale=1.0, is_new=True):
    person = np.repeat(np.arange(len(study)), [len(series) for series in study])
    packed = pack(person, 0 * person, np.arange(len(person), dtype=float), np.concatenate(study))
    return Cohort(name, packed, scale, is_new=is_new)


def alarms(studies):
    return shared_participants([cohort(f"s{n:04}", study) for n, study in enumerate(studies)])


def shared(one, other, scale=1.0):
    return shared_participants([cohort("a", one), cohort("b", other, scale)]).get(("a", "b"), 0)


def _floored(study, limit):
    return [np.where(series < limit, limit / 2, series) for series in study]


def _one_long_number_each(study):
    return [np.append(series[:-1], series[-1] + 1 / 3) for series in study[:3]] + study[3:]


UNRELATED = {
    "1-4 samples, one decimal": lambda r: decimals(monitored(r), 1),
    "1-8 samples, one decimal": lambda r: decimals(monitored(r, samples=(1, 8)), 1),
    "2 samples, one decimal": lambda r: decimals(monitored(r, 150, (2, 2), between=0.1), 1),
    "6 samples near 5, one decimal": lambda r: decimals(monitored(r, 40, (6, 6), 5, 0.2, 0.15), 1),
    "Values near 2, one decimal": lambda r: decimals(monitored(r, samples=(2, 8), level=2), 1),
    "Whole numbers": lambda r: decimals(monitored(r, samples=(2, 8)), 0),
    "Steps of 0.5": lambda r: [np.round(s * 2) / 2 for s in monitored(r, samples=(2, 8))],
    "Rounded, then converted": lambda r: molar(decimals(monitored(r, samples=(2, 6)), 1)),
    "A few unrounded values": lambda r: _one_long_number_each(decimals(monitored(r), 1)),
    "Flat steady state (3% scatter)": lambda r: decimals(
        monitored(r, 20, (6, 20), 15, 0.1, 0.03), 1
    ),
    "One protocol, 12 samples": lambda r: digits(profiled(r), 3),
    "One protocol, 40 samples, one decimal": lambda r: decimals(profiled(r, 12, 40), 1),
    "One protocol, 5% scatter": lambda r: decimals(profiled(r, between=0.1, within=0.05), 1),
    "One protocol, stopped at 6 or 12 samples": lambda r: decimals(
        [series[: r.choice([6, 12])] for series in profiled(r, 10)], 1
    ),
    "Half the LLOQ for low values": lambda r: digits(_floored(profiled(r), 8.123), 4),
}


def _six_in_a_row(random, series):
    return series[(start := random.integers(len(series) - 5)) : start + 6]


def _some(count):
    return lambda random, s: s[np.sort(random.choice(len(s), count, replace=False))]


def _release(
    make,
    count=1,
    part=lambda _, series: series,
    first=(digits, 5),
    second=(digits, 3),
    in_moles=False,
):
    """Gives a study, another that has `count` of its participants, that count, and a scale."""

    def draw(random):
        study = make(random)
        again = [part(random, series) for series in study[:count]] + make(random)[count:]
        again, scale = (molar(again), MOLAR_MASS / 1000) if in_moles else (again, 1.0)
        return first[0](study, first[1]), second[0](again, second[1]), count, scale

    return draw


def _six(random):
    return monitored(random, samples=(6, 6))


def _forty(random):
    return profiled(random, samples=40)


def _sparse(random):
    return monitored(random, samples=(2, 4))


_TENTHS = {"first": (decimals, 2), "second": (decimals, 1)}
RELATED = {
    "1 of 40, 6 samples, 5 digits and 3": _release(_six),
    "1 of 40, 6 samples, two decimals and one": _release(_six, **_TENTHS),
    "1 of 40, 6 samples, mass and molar, 3 digits": _release(
        _six, first=(digits, 3), in_moles=True
    ),
    "1 of 40, 6 samples, in any order": _release(_six, part=lambda r, s: r.permutation(s)),
    "1 of 40, 6 samples near 2, one decimal": _release(
        lambda r: monitored(r, 40, (6, 6), 2), **_TENTHS
    ),
    "1 of 20, 12 samples, two decimals and one": _release(profiled, **_TENTHS),
    "1 of 20, 12 samples, mass and molar, 3 digits": _release(
        profiled, first=(digits, 3), in_moles=True
    ),
    "1 of 20, 6 in a row of 40 samples": _release(_forty, part=_six_in_a_row),
    "1 of 20, every other of 12 samples": _release(profiled, part=lambda _, s: s[::2]),
    "1 of 20, any 20 of 40 samples": _release(_forty, part=_some(20)),
    "1 of 20, any 6 of 12 samples": _release(profiled, part=_some(6)),
    "1 of 20, any 6 of 40 samples": _release(_forty, part=_some(6)),
    "10 of 20, any 6 of 12 samples": _release(profiled, 10, _some(6)),
    "10 of 20, any 6 of 40 samples": _release(_forty, 10, _some(6)),
    "40 of 40, 2-4 samples, one decimal": _release(_sparse, 40, **_TENTHS),
    "10 of 40, 2-4 samples, one decimal": _release(_sparse, 10, **_TENTHS),
    "10 of 40, 2-4 samples, mass and molar": _release(
        _sparse, 10, first=(digits, 3), in_moles=True
    ),
    "40 of 40, 2 samples, one decimal": _release(
        lambda r: monitored(r, samples=(2, 2)), 40, **_TENTHS
    ),
}
