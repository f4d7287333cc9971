"""Measure false alarms, detection and speed: `python -m scripts.simulate_overlap`."""

from math import comb
from time import process_time

import numpy as np

from registry.overlap import shared_participants
from tests.overlap.real import COPIES, links_of_copies, propofol_studies
from tests.overlap.simulated import RELATED, UNRELATED, alarms, cohort, decimals, profiled, shared
from tests.shared_data import DATA

STUDIES, REGISTRIES, TRIALS = 500, 5, 200

random = np.random.default_rng(1)
print(f"| Unrelated studies | False links in {REGISTRIES * comb(STUDIES, 2):,} pairs |\n|---|--:|")
for name, draw in UNRELATED.items():
    registries = ([draw(random) for _ in range(STUDIES)] for _ in range(REGISTRIES))
    print(f"| {name} | {sum(len(alarms(each)) for each in registries)} |")

print("\n| Shared | Found | Counted exactly | Overcounted |\n|---|--:|--:|--:|")
for name, draw in RELATED.items():
    trials = (draw(random) for _ in range(TRIALS))
    found, true = np.transpose([(shared(a, b, scale), count) for a, b, count, scale in trials])
    rates = (f"{each.mean():.1%}" for each in (found > 0, found == true, found > true))
    print(f"| {name} | {' | '.join(rates)} |")

print("\n| A million samples in 100 studies | Seconds |\n|---|--:|")
for name, samples, level in [("10 samples a head", 10, 1), ("40 a head, a tenth as high", 40, 0.1)]:
    drawn = (profiled(random, 10_000 // samples, samples) for _ in range(100))
    cohorts = [cohort(str(n), decimals(level * np.array(each), 1)) for n, each in enumerate(drawn)]
    start = process_time()
    shared_participants(cohorts)
    print(f"| {name} | {process_time() - start:.0f} |")

if (DATA / "propofol").exists():
    studies = propofol_studies(DATA / "propofol")
    print(f"\nLinks among the {len(studies)} propofol studies: {len(alarms(studies.values()))}")
    print("\n| Copy of one real participant | Found | False links |\n|---|--:|--:|")
    for name, copy in COPIES.items():
        found, false = np.transpose(list(links_of_copies(studies, copy)))
        print(f"| {name} | {found.sum()} of {len(found)} ({found.mean():.1%}) | {false.sum()} |")
