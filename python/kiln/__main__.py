"""The `kiln` command, and `python -m kiln`: the program that comes with the package."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    program = Path(__file__).parent / "bin" / "kiln"
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(program, ["kiln", *sys.argv[1:]])


if __name__ == "__main__":
    main()
