"""Fails if a Markdown page cites a source file, a folder or a test program that does not exist.

Links are Sphinx's to check. This is for paths in `code` and in shell examples. One may start from
any folder, so `search/` and `lower.cpp` pass if some path in the repository ends that way.
"""

import fnmatch
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

# These describe earlier releases.
HISTORY = re.compile(r"CHANGELOG\.md|tests/compatibility/.*")
# What a build or an installation makes, and files of the reader's or of NVIDIA's.
ELSEWHERE = re.compile(r"(build[\w-]*|lib|share|docs/site/api)/.*|NAME\.\w+|app\.cpp|cuda\.h")

CODE = re.compile(r"^ *```(?P<language>\S*)\n.*?^ *```|`(?P<span>[^`]+)`", re.M | re.S)
WORD = re.compile(r"(?<![^\s`'\"=(])\w[\w./*-]*")
SOURCE = re.compile(r".*(\.(cpp|h|py|pyi|cmake|md)|/)")
TEST_PROGRAM = re.compile(r"build[\w-]*/tests/test_(\w+)")


def citations(page: str, top_folders: set[str]) -> Iterator[tuple[int, str]]:
    """The line and the text of each word that should be a path in the repository."""
    for code in CODE.finditer(page):
        if not code["span"] and code["language"] != "sh":
            continue
        for word in WORD.finditer(page, code.start(), code.end()):
            path = word[0].rstrip(".")
            line = page.count("\n", 0, word.start()) + 1
            folder, slash, _ = path.partition("/")
            if test := TEST_PROGRAM.fullmatch(path):
                yield line, f"tests/{test[1]}/"
            elif ELSEWHERE.fullmatch(path):
                continue
            # A file that a command merely names, such as model.py, is usually the reader's.
            elif (slash and folder in top_folders) or (
                path == code["span"] and SOURCE.fullmatch(path)
            ):
                yield line, path


def missing(page: str, files: list[str]) -> list[tuple[int, str]]:
    """The citations of `page` that match none of `files` and none of their folders."""
    folders = {str(folder) for file in files for folder in Path(file).parents}
    paths = [f"/{path}" for path in (*files, *folders)]
    return [
        (line, path)
        for line, path in citations(page, {folder for folder in folders if "/" not in folder})
        if not fnmatch.filter(paths, f"*/{path.rstrip('/')}")
    ]


def main() -> int:
    listed = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(listed, text=True).split("\0")
    files = [name for name in names if Path(name).is_file()]
    status = 0
    for file in files:
        if file.endswith(".md") and not HISTORY.fullmatch(file):
            for line, path in missing(Path(file).read_text(), files):
                print(f"{file}:{line}: {path} is not in the repository", file=sys.stderr)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
