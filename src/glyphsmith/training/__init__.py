"""All that needs torch: networks, the training loop, its tasks, export and run folders."""

import os

# By default, torch's threads spin for milliseconds when they wait for each other. On a busy machine that keeps the
# one that they wait for from its core. OpenMP reads this when torch is first imported.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
