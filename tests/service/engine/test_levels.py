"""The 4-bit product, on each kind of processor."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from llvmlite import binding

from tolka.engine.kernels.levels import level_sums


def packed(levels):
    halves = levels.reshape(-1, 16, levels.shape[1] // 8, 2, 4)
    return (halves[..., 0, :] | halves[..., 1, :] << 4).swapaxes(1, 2).reshape(-1, 4)


@settings(derandomize=True, deadline=None, database=None)  # For the other processes too.
@given(st.integers(1, 9), st.integers(1, 40), st.integers(1, 20), st.sampled_from(["random", "largest", "zero"]))
def test_sums_equal_the_product_and_never_overflow(rows, groups, tiles, kind):
    rng = np.random.default_rng(groups)
    states = rng.normal(size=(rows, 8 * groups)).astype(np.float32) * (kind != "zero")
    levels = rng.integers(16, size=(16 * tiles, 8 * groups), dtype=np.uint8)
    if kind == "largest":
        states[:], levels[:] = np.sign(states[:, :1]), 15
    sums, scales = level_sums(states, packed(levels), len(levels))
    np.testing.assert_array_equal(sums, np.rint(states / (2 * scales)) @ (2 * levels.astype(int) - 15).T)
    assert (2 * scales[:, 0] <= np.abs(states).max(1) / 6 + 1e-19).all()


@pytest.mark.parametrize("features", ["+avx2", ""])
def test_other_processors_give_the_same_sums(features, tmp_path):
    if features and not binding.get_host_cpu_features().get(features[1:]):
        pytest.skip("This processor cannot run it")
    variables = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": str(tmp_path)}
    program = f"import runpy; runpy.run_path({__file__!r})['test_sums_equal_the_product_and_never_overflow']()"
    subprocess.run([sys.executable, "-c", program], env=os.environ | variables, check=True)
