"""The programs that were written for each release."""

import runpy

import pytest

from support import ROOT


@pytest.mark.parametrize("release", ["0.1"])
def test_the_program_of_a_release_passes_its_own_checks(release):
    names = runpy.run_path(str(ROOT / "tests/compatibility" / release / "program.py"))
    assert names["y"].tolist() == [[4, -1], [10, 11]]
