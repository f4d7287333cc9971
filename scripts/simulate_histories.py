"""The long run of tests/registry/test_histories.py: python -m scripts.simulate_histories 0 200

It takes the first seed, the one after the last, and optionally the word postgresql.
"""

import sys
import tempfile
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

from tests import postgres
from tests.conftest import Backend
from tests.registry.histories import History

STEPS = 20

if __name__ == "__main__":
    first, end, *database = sys.argv[1:]
    outcomes = Counter()
    with postgres.running() if database else nullcontext() as server:
        for seed in range(int(first), int(end)):
            with tempfile.TemporaryDirectory() as folder:
                history = History(Backend(Path(folder), server), Path(folder), seed)
                try:
                    history.run(STEPS)
                    outcome = (
                        "equal to a fresh one" if history.check() else "held, but not compared"
                    )
                except Exception as error:
                    outcome = "FAILED"
                    print(f"Seed {seed}: {error!r}\n  after {history.steps}", flush=True)
            outcomes[outcome] += 1
    print(dict(outcomes))
    sys.exit("FAILED" in outcomes)
