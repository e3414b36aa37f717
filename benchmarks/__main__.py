"""Every speed figure of docs/performance.md: python -m benchmarks"""

import os

from benchmarks import parity, precision, pretraining, scaling, steps, sweeps
from dialsweep.storage.files import cache_folder

# The benchmarks empty the cache, and the corpora are in it unless this says otherwise.
os.environ.setdefault("DIALSWEEP_DATA", str(cache_folder() / "corpora"))
steps.main(["--real"])
pretraining.main([])
precision.main([])
sweeps.main([])
parity.main([])
scaling.main([])
scaling.main(["--million"])
