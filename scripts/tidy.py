"""Runs clang-tidy on C++ files, passing over those that it has already found clean."""

import argparse
import functools
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# From this version on, its checks pass over the system's headers.
TIDY, CLANG = "clang-tidy-22", "clang++-22"
# Parsing these for every file would take half of the time, so they are parsed once.
COMMON = """algorithm array atomic bit chrono cmath cstring filesystem fstream functional limits map
memory mutex numeric optional random set span sstream string thread unordered_map unordered_set
variant vector gmock/gmock.h""".split()
# Those that must be the same in every file for that. The compiler's warnings that count are GCC's.
FLAGS = ["-std=c++20", "-O2", "-fPIC", "-fvisibility=hidden", "-fvisibility-inlines-hidden", "-w"]
# Files that differ in these need a parse of their own.
TARGET_FLAG = re.compile(r"(?<= )(?:-march=\S+|-f\S*math\S*)")
ROOT = Path(__file__).resolve().parent.parent
INCLUDE = re.compile(rb'^\s*#\s*include\s*["<]([^">]+)', re.MULTILINE)


@functools.cache
def included_by(file: Path) -> list[Path]:
    """The project's own headers that a file names."""
    names = [name.decode() for name in INCLUDE.findall(file.read_bytes())]
    places = [folder / name for name in names for folder in (file.parent, ROOT, ROOT / "include")]
    return [place.resolve() for place in places if place.is_file()]


def digest(source: Path, settings: str) -> str:
    """Covers all that clang-tidy's verdict depends on, but not where the checkout lies."""
    files = [source]
    for file in files:
        files += [header for header in included_by(file) if header not in files]
    files += [folder / ".clang-tidy" for folder in source.parents if folder.is_relative_to(ROOT)]
    total = hashlib.sha256(settings.replace(str(ROOT), "").encode())
    for file in filter(Path.exists, files):
        total.update(hashlib.sha256(file.read_bytes()).digest())
    return total.hexdigest()


def precompile(stem: Path, target: tuple[str, ...]) -> Path:
    header, parsed = stem.with_suffix(".h"), stem.with_suffix(".pch")
    header.write_text("".join(f"#include <{name}>\n" for name in COMMON))
    flags = [*FLAGS, *target, "-fpch-instantiate-templates", "-x", "c++-header"]
    subprocess.run([CLANG, *flags, header, "-o", parsed], check=True)
    return parsed


def check(source: Path, build: Path, parsed: Path, mark: Path) -> bool:
    flags = [f"--extra-arg={flag}" for flag in (*FLAGS, "-include-pch", parsed)]
    command = [TIDY, "--quiet", "-p", str(build), *flags, str(source)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, end="", flush=True)
        return False
    mark.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="holds compile_commands.json")
    parser.add_argument("--passed", type=Path, required=True, help="remembers the clean files")
    parser.add_argument("files", type=Path, nargs="+")
    options = parser.parse_args()
    options.passed.mkdir(parents=True, exist_ok=True)

    database = json.loads((options.build / "compile_commands.json").read_text())
    commands = {Path(entry["file"]).resolve(): entry["command"] for entry in database}
    version = subprocess.check_output([TIDY, "--version"], text=True).splitlines()[0]
    # A header is checked with the sources that include it.
    sources = [file.resolve() for file in options.files if file.suffix == ".cpp"]
    marks = {s: options.passed / digest(s, version + commands.get(s, "")) for s in sources}
    stale = [source for source in sources if not marks[source].exists()]

    jobs = int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or len(os.sched_getaffinity(0)))
    targets = {s: tuple(TARGET_FLAG.findall(commands.get(s, ""))) for s in stale}
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(jobs) as pool:
        kinds = enumerate(set(targets.values()))
        parsed = {target: precompile(Path(folder, f"common{n}"), target) for n, target in kinds}
        checks = [pool.submit(check, s, options.build, parsed[targets[s]], marks[s]) for s in stale]
        clean = [done.result() for done in checks]
    unchanged = len(sources) - len(stale)
    print(f"clang-tidy: {sum(clean)} clean, {clean.count(False)} failed, {unchanged} unchanged")
    return 0 if all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())
