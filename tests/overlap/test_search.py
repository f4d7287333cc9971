import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from registry.overlap import Cohort, pack, shared_participants
from tests import shared_data
from tests.overlap.real import COPIES, links_of_copies, propofol_studies
from tests.overlap.simulated import (
    RELATED,
    UNRELATED,
    alarms,
    cohort,
    decimals,
    digits,
    monitored,
    profiled,
    shared,
)

seeds = st.integers(0, 2**32)


@pytest.mark.parametrize("design", UNRELATED)
def test_hundreds_of_unrelated_studies_raise_no_alarm(design):
    random = np.random.default_rng(0)
    assert alarms([UNRELATED[design](random) for _ in range(200)]) == {}


@pytest.mark.parametrize(
    "release",
    [
        "1 of 40, 6 samples, 5 digits and 3",
        "1 of 40, 6 samples, two decimals and one",
        "1 of 40, 6 samples, mass and molar, 3 digits",
        "1 of 40, 6 samples, in any order",
        "1 of 20, 6 in a row of 40 samples",
        "1 of 20, every other of 12 samples",
        "1 of 20, any 20 of 40 samples",
        "10 of 20, any 6 of 12 samples",
        "40 of 40, 2-4 samples, one decimal",
        "10 of 40, 2-4 samples, one decimal",
    ],
)
def test_a_second_release_is_found_and_counted(release):
    random = np.random.default_rng(0)
    trials = (RELATED[release](random) for _ in range(25))
    found, true = np.transpose([(shared(a, b, scale), count) for a, b, count, scale in trials])
    assert (found > 0).mean() >= 0.9
    assert (found == true).mean() >= 0.8


def test_six_samples_of_one_real_participant_are_found_and_match_nobody_else():
    studies = propofol_studies(shared_data.shared("propofol"))
    copy = COPIES["First six samples, 3 digits"]
    links = [each for name in studies for each in links_of_copies({name: studies[name]}, copy)]
    found, false = np.transpose(links)
    assert found.mean() >= 0.95
    assert not false.any()


@pytest.mark.parametrize(
    "series",
    [[5.0] * 30, [0.0] * 10 + [1.3, 2.9], [1.0, 2.0] * 3, [12.1, 12.2, 12.1, 12.0, 12.1, 12.2]],
    ids=["constant", "zeros", "alternating", "flat"],
)
def test_a_series_that_anyone_could_have_proves_nothing(series):
    random = np.random.default_rng(0)
    one, other = ([*decimals(monitored(random), 1), np.array(series)] for _ in range(2))
    assert shared(one, other) == 0


def test_a_series_that_every_participant_has_identifies_nobody():
    study = [np.array([31.7, 18.2, 9.41, 5.03, 2.66, 1.38])] * 2000
    assert shared(study, study) == 0


def test_two_windows_on_one_series_are_matched_where_they_meet():
    random = np.random.default_rng(0)
    study = digits(profiled(random, 10, 40), 4)
    assert shared([each[:24] for each in study], [each[16:] for each in study]) == 10


def test_values_halfway_between_two_roundings_match_either():
    fine = np.array([31.75, 18.25, 9.45, 25.05, 12.65, 41.35, 7.15, 15.55])
    coarse = np.array([31.8, 18.2, 9.5, 25.0, 12.7, 41.3, 7.2, 15.5])
    assert shared([fine], [coarse]) == 1
    assert shared([coarse + 0.1], [coarse]) == 0


def test_studies_too_large_to_compare_in_full_are_counted_from_their_fingerprints():
    random = np.random.default_rng(0)
    one, other = (profiled(random, 1000) for _ in range(2))
    assert shared(digits(one, 5), digits(one[:300] + other, 3)) == 300


@given(seeds, st.permutations(range(5)))
def test_the_order_of_arrival_changes_nothing(seed, order):
    random = np.random.default_rng(seed)
    people = monitored(random, 30, (2, 9))
    roundings = [(decimals, 1), (decimals, 2), (digits, 2), (digits, 3), (digits, 6)]
    studies = [
        rounded([people[each] for each in random.choice(30, 8, replace=False)], places)
        for rounded, places in roundings
    ]
    one_by_one = {}
    for count, new in enumerate(order, 1):
        present = [cohort(f"s{n:04}", studies[n], is_new=n == new) for n in order[:count]]
        one_by_one |= shared_participants(present)
    assert one_by_one == alarms(studies)


@given(seeds, st.floats(0.01, 100), st.floats(-100, 100))
def test_packing_ignores_row_order_and_the_unit_and_origin_of_time(seed, unit, origin):
    random = np.random.default_rng(seed)
    person, occasion, time = random.integers(0, 4, (3, 40))
    observed, rows = random.lognormal(size=40), random.permutation(40)
    moved = (time * unit + origin)[rows]
    assert pack(person, occasion, time, observed) == pack(
        person[rows], occasion[rows], moved, observed[rows]
    )


@given(st.lists(st.floats(), max_size=30), st.integers(1, 8))
def test_a_copy_of_any_numbers_shares_no_more_participants_than_it_has(values, size):
    person = np.arange(len(values)) // size
    packed = pack(person, person, np.full(len(values), np.nan), np.array(values))
    copies = [Cohort(name, packed, 1.0, is_new=True) for name in "ab" if packed]
    assert sum(shared_participants(copies).values()) <= len(set(person))
