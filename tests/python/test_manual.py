"""The tutorial runs, the API reference is complete, and the manual's own tools work."""

import ast
import doctest
import re
import runpy
import subprocess
import sys

import pytest

from support import ROOT

TUTORIAL = (ROOT / "docs/tutorial.md").read_text()
LESSONS = re.findall(r"```python\n(.*?)```\n(?:```text\n(.*?)```)?", TUTORIAL, re.DOTALL)
PUBLIC_MODULES = sorted(path.name for path in (ROOT / "python/kiln").glob("[!_]*.py"))
RECORD = runpy.run_path(str(ROOT / "bench/record.py"))


def test_the_tutorial_has_a_program_for_each_lesson():
    assert len(LESSONS) == len(re.findall(r"^## \d", TUTORIAL, re.MULTILINE)) > 0


@pytest.mark.parametrize(("program", "shown"), LESSONS, ids=range(1, len(LESSONS) + 1))
def test_a_lesson_prints_what_the_tutorial_shows(program, shown):
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    assert doctest.OutputChecker().check_output(shown, ended.stdout, doctest.ELLIPSIS), ended.stdout


def docstrings(scope, prefix=""):
    """Of what is public, by name. Among overloads, the reference shows that of the last."""
    special = {"__call__", "__getitem__", "__setitem__"}
    found = {}
    for node in scope.body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            if not node.name.startswith("_") or node.name in special:
                found[prefix + node.name] = ast.get_docstring(node)
                if isinstance(node, ast.ClassDef):
                    found |= docstrings(node, f"{prefix}{node.name}.")
    return found


@pytest.mark.parametrize("file", ["_core.pyi", "_errors.py", *PUBLIC_MODULES])
def test_everything_public_has_a_docstring(file):
    found = docstrings(ast.parse((ROOT / "python/kiln" / file).read_text()))
    assert found
    assert [name for name, text in found.items() if not text] == []


def test_a_cited_path_that_is_gone_is_found():
    missing = runpy.run_path(str(ROOT / "scripts/cited_paths.py"))["missing"]
    files = ["tile/passes/lower.cpp", "tests/tile/lower_test.cpp"]
    fine = "`tile/passes`, `passes/`, `lower.cpp`, `tile/*.cpp`, `a/b`, `build/tests/test_tile`\n"
    assert missing(fine + "```text\ntile/printed\n```\n", files) == []
    stale = "`tile/lower.cpp`, `wer.cpp`, `lab/`\n```sh\nbuild/tests/test_cpu tile/gone\n```\n"
    assert missing(fine + stale, files) == [
        (2, "tile/lower.cpp"),
        (2, "wer.cpp"),
        (2, "lab/"),
        (4, "tests/cpu/"),
        (4, "tile/gone"),
    ]


def test_every_benchmark_has_its_block_in_the_manual():
    blocks = RECORD["BLOCK"].finditer((ROOT / "docs/speed.md").read_text())
    assert sorted(block["name"] for block in blocks) == sorted(RECORD["COMMANDS"])


def test_recording_rewrites_only_the_blocks_of_its_benchmark():
    def page(whole, last):
        return (
            f"Text\n<!-- scripts/bench record a -->\n{whole}<!-- end -->\n"
            "<!-- scripts/bench record b -->\n| other |\n<!-- end -->\n"
            f"<!-- scripts/bench record a, last table -->\n{last}<!-- end -->\nMore\n"
        )

    output = "Building\nPeers: P 1.0.\n\n| x |\n| 1 |\n\n| y |\n| \\2 |\nDone\n"
    last = "\n| y |\n| \\2 |\n\nMeasured on M. Peers: P 1.0.\n\n"
    rewritten = RECORD["rewrite"](page("| old |\n", ""), "a", output, "M")
    assert rewritten == page("\n| x |\n| 1 |\n" + last, last)
    with pytest.raises(SystemExit, match="printed no table"):
        RECORD["rewrite"](rewritten, "a", "Building\n", "M")
