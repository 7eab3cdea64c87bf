"""Loads Polars and NumPy with one thread, since each core has its own tests to run.

The commands that the tests start have all of Polars' threads, as a user's do.
"""

import importlib
import os
from unittest import mock

os.environ["OPENBLAS_NUM_THREADS"] = "1"
with mock.patch.dict(os.environ, POLARS_MAX_THREADS="1"):
    importlib.import_module("polars").thread_pool_size()
