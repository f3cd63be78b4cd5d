"""PyTorch before 2.10 lacks DLPack's C functions, and before 2.9 its versions."""

import subprocess
import sys
from pathlib import Path

SCRIPT = """
import sys, pytest, torch
torch.Tensor.__dlpack_c_exchange_api__ = None
newer = torch.Tensor.__dlpack__
torch.Tensor.__dlpack__ = lambda self, stream=None: newer(self, stream=stream)
sys.exit(pytest.main(sys.argv[1:]))
"""


def test_tensors_pass_as_capsules():
    # A new process, since Kiln examines each class once.
    files = [Path(__file__).with_name(name) for name in ("test_torch.py", "test_autograd.py")]
    command = [sys.executable, "-c", SCRIPT, *files, "-k", "not manual and not compile"]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
