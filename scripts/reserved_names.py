#!/usr/bin/env python3
"""Writes export/reserved_names.inc: what an exported function cannot be called.

It asks the compilers which names the standard headers have taken, so it needs g++ and nvcc. It
leaves out those that export/names.cpp knows by a rule.
"""

import ctypes
import re
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

C_HEADERS = """assert complex ctype errno fenv float inttypes limits locale math setjmp signal
    stdarg stdbool stddef stdint stdio stdlib string time uchar wchar wctype pthread unistd"""
BY_RULE = re.compile(r"_.*|.*_t|cuda[A-Z].*|CUDA.*|CU_.*")
C_LIBRARY = ctypes.CDLL("libm.so.6")


def taken_names(compiler: list[str], macros_flag: list[str], source: Path, head: str) -> set[str]:
    """The macros that `head` defines, and the names that a C function cannot have after it."""

    def run(text: str, *flags: str) -> subprocess.CompletedProcess[str]:
        source.write_text(text)
        command = [*compiler, *flags, source.name]
        return subprocess.run(
            command, check=False, cwd=source.parent, capture_output=True, text=True
        )

    macros = set(re.findall(r"^#define (\w+)", run(head, "-E", *macros_flag).stdout, re.MULTILINE))
    code = re.sub(r"^#.*", "", run(head, "-E").stdout, flags=re.MULTILINE)
    words = sorted(set(re.findall(r"\b[A-Za-z]\w*", code)) - macros - keywords())
    taken: set[str] = set()
    while True:
        # A function may have a struct's name, but it would hide that.
        lines = [
            f'struct {word} {{}};\nextern "C" struct kiln* {word}(struct kiln*);\n'
            for word in words
        ]
        result = run(head + '#line 2 "trial"\n' + "".join(lines), "-c")
        numbers = re.findall(r"^trial[:(](\d+)[:)\d]*: error", result.stderr, re.MULTILINE)
        failed = {words[int(number) // 2 - 1] for number in numbers}
        if not failed:
            result.check_returncode()
            return without_known(macros | taken)
        taken |= failed
        words = [word for word in words if word not in failed]


def macro_names(head: str) -> set[str]:
    """Those of C, which has macros where C++ has functions."""
    command = ["gcc", "-std=gnu2x", "-D_GNU_SOURCE", "-E", "-dM", "-x", "c", "-"]
    text = subprocess.run(command, input=head, capture_output=True, text=True, check=True).stdout
    return without_known(set(re.findall(r"^#define (\w+)", text, re.MULTILINE)))


def without_known(names: set[str]) -> set[str]:
    return {name for name in names if not (BY_RULE.fullmatch(name) or hasattr(C_LIBRARY, name))}


def keywords() -> set[str]:
    source = Path("export/names.cpp").read_text()
    return set(re.findall(r"\w+", source.split("kKeywords =")[1].split(";")[0]))


def constant(name: str, names: set[str]) -> str:
    lines = textwrap.wrap(" ".join(sorted(names)), 92)
    return f"constexpr std::string_view {name} =\n" + "".join(f'    " {x}"\n' for x in lines)


def main() -> None:
    includes = "".join(f"#include <{header}.h>\n" for header in C_HEADERS.split())
    with tempfile.TemporaryDirectory() as folder:
        of_c = taken_names(["g++", "-std=gnu++17"], ["-dM"], Path(folder, "a.cpp"), includes)
        of_c |= macro_names(includes + "#include <stdatomic.h>\n#include <threads.h>\n")
        nvcc = ["nvcc", "-std=c++17", "-Xcudafe", "--error_limit=100000"]
        head = "#include <stdio.h>\n#include <stdint.h>\n"
        of_cuda = taken_names(nvcc, ["-Xcompiler", "-dM"], Path(folder, "a.cu"), head)
    Path("export/reserved_names.inc").write_text(
        "// Written by scripts/reserved_names.py.\n"
        f'{constant("kNamesOfC", of_c)}    " ";\n\n'
        f'{constant("kNamesOfCuda", of_cuda - of_c)}    " ";\n'
    )
    print(f"{len(of_c)} names of C, and {len(of_cuda - of_c)} more of CUDA", file=sys.stderr)


if __name__ == "__main__":
    main()
