"""A user's JAX program: it joins the job that `hypercompute run --launch jax` describes, and sums over it."""

import ctypes
import os

assert hasattr(ctypes.CDLL(None), "loopback_guard_loaded"), "the loopback guard is not loaded"

import jax  # noqa: E402
from jax.experimental import multihost_utils  # noqa: E402

jax.distributed.initialize(
    num_processes=int(os.environ["HYPERCOMPUTE_NUM_WORKERS"]), process_id=int(os.environ["HYPERCOMPUTE_RANK"])
)
mine = jax.numpy.array(10 ** (jax.process_index() + 1))
print(f"process {jax.process_index()} has the sum {multihost_utils.process_allgather(mine).sum()}")
