"""PyTorch's streams and allocator, as far as the simulated GPU can show them."""

import subprocess
import sys
from pathlib import Path

from support import ROOT


def test_on_the_simulated_gpu():
    tests = Path(__file__).with_name("simulated_torch.py")
    command = [ROOT / "scripts/simulate", sys.executable, "-m", "pytest", tests]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
