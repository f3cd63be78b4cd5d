"""The stubs are true, and serve a user's code."""

import re
import subprocess
import sys

import kiln
from support import ROOT


def run(*arguments):
    ended = subprocess.run(
        [sys.executable, "-m", *arguments], capture_output=True, text=True, cwd=ROOT
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr


def test_the_stub_is_what_scripts_python_stubs_writes(tmp_path):
    stub = tmp_path / "_core.pyi"
    run("nanobind.stubgen", "-m", "kiln._core", "-p", "python/stubs.pat", "-o", stub)
    assert stub.read_text() == (ROOT / "python/kiln/_core.pyi").read_text()


def test_the_manual_s_examples_run_and_pass_mypy(tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    examples = tmp_path / "examples.py"
    examples.write_text("\n".join(block for block in blocks if "torch" not in block))
    exec(compile(examples.read_text().replace("budget=10.0", "budget=0.2"), examples, "exec"), {})
    run("mypy", "--strict", "--cache-dir", ROOT / "build/python/mypy", "python/kiln", examples)


def test_error_codes_are_the_header_s():
    header = (ROOT / "include/kiln/error.h").read_text()
    codes = {name: int(value) for name, value in re.findall(r"^  (\w+) = (\d+),", header, re.M)}
    assert codes == {code.name: code.value for code in kiln.ErrorCode}


def test_every_public_function_of_the_headers_is_here():
    headers = "".join(path.read_text() for path in (ROOT / "include/kiln").glob("*.h"))
    functions = set(re.findall(r"^KILN_API [\w:<>& ]+ (\w+)\(", headers, re.M))
    spelled_otherwise = {"to_string", "to_json", "to_html", "slice"}
    assert functions - spelled_otherwise - set(dir(kiln)) == set()


def test_every_option_and_verb_of_the_headers_is_here():
    headers = "".join(path.read_text() for path in (ROOT / "include/kiln").glob("*.h"))
    stub = (ROOT / "python/kiln/_core.pyi").read_text()
    structs = re.findall(
        r"^struct \w+(?:Options|Result|Progress) {\n(.*?)^};", headers, re.M | re.S
    )
    fields = set(re.findall(r"^  [^/=\n]+ (\w+)(?: = .*)?;", "".join(structs), re.M))
    verbs = set(re.findall(r"^  StageSchedule (\w+)\(", headers, re.M))
    assert {"budget", "keepdims", "faults"} <= fields and "tile" in verbs
    # Python's threads could not run a kernel's jobs side by side, and Ctrl-C interrupts.
    left_out = {"executor", "strides", "interrupted"}
    assert (fields | verbs) - set(re.findall(r"(\w+)[:(]", stub)) == left_out
