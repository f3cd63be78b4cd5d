"""The GPU kit's own checks, on faults that are planted for them."""

import importlib
import math
from pathlib import Path

import pytest
import torch

BENCH = Path(__file__).parents[3] / "bench"


@pytest.fixture
def kit(monkeypatch):
    for folder in ("suite", "gpu"):
        monkeypatch.syspath_prepend(BENCH / folder)
    return importlib.import_module


def test_one_stale_stage_of_one_tile_is_wrong(kit):
    checks, generator = kit("checks"), torch.Generator().manual_seed(1)
    a, b = (torch.randn(512, 8192, generator=generator).bfloat16().double() for _ in range(2))
    right = a @ b.T
    assert checks.error_of(right.bfloat16(), right) < checks.TOLERANCE["bf16"] / 4

    stale = right.clone()
    stale[:16, :8] += a[:16, :32] @ b[:8, :32].T - a[:16, 32:64] @ b[:8, 32:64].T
    assert (stale - right).norm() / right.norm() < 0.003
    assert checks.error_of(stale.bfloat16(), right) > 2 * checks.TOLERANCE["bf16"]

    stale[0, 0] = math.nan
    assert checks.error_of(stale, right) == 1


def test_a_changed_bit_and_a_missed_store_are_counted(kit):
    output, values = torch.zeros(1), iter([0.0, -0.0, None, 0.0])

    def call():
        if (value := next(values)) is not None:
            output.fill_(value)

    assert kit("checks").unsteady_calls(call, [output], 4) == 2


def test_only_a_hang_of_kilns_own_is_its_error(kit):
    salvaged = kit("run_bench").salvaged
    step = {"kind": "step", "contenders": {"kiln": {"median_s": 1.0}}}
    assert salvaged(step | {"step": "kiln"}, "it hung")["error"] == "kiln: it hung"
    assert salvaged(step | {"step": "peer torch.compile"}, "it hung") == {
        "kind": "case",
        "contenders": {"kiln": {"median_s": 1.0}, "torch.compile": {"failure": "it hung"}},
    }
