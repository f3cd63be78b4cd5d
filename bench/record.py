"""Runs benchmarks, and writes the tables that they print into the manual."""

import argparse
import json
import re
import shutil
import subprocess
from pathlib import Path

COMMANDS = {
    "suite": "scripts/bench --fast-math",
    "products": "scripts/bench products",
    "models": "scripts/bench models",
    "footprint": "scripts/bench models --measure footprint",
    "tuning": "scripts/bench models --measure tuning",
    "gpt2": "scripts/bench-gpt2 speed",
    "sorting": "bench/sorting/run",
    "training": "bench/training/run",
    "loops": "bench/loops/run",
    "startup": "scripts/bench startup",
    "scaling": "scripts/bench scaling",
    "calls": "bench/overhead/run",
    "export": "bench/export/run",
    "search": "bench/search/run",
}
PAGES = ["README.md", "docs/speed.md"]
BLOCK = re.compile(
    r"(?P<start><!-- scripts/bench record (?P<name>\w+)(?P<last>, last table)? -->\n)"
    r".*?(?P<end><!-- end -->)",
    re.DOTALL,
)


def rewrite(page: str, name: str, output: str, machine: str) -> str:
    """`page`, with the tables of a benchmark's `output` in each block that is marked `name`."""
    tables = re.findall(r"(?:^\|.*\n)+", output, re.MULTILINE)
    if not tables:
        raise SystemExit(f"The benchmark {name} printed no table, so the manual stays as it was.")
    peers = re.findall(r"^Peers: .*", output, re.MULTILINE)
    caption = " ".join([f"Measured on {machine}.", *peers])

    def filled(block: re.Match[str]) -> str:
        if block["name"] != name:
            return block[0]
        shown = tables[-1:] if block["last"] else tables
        return "\n".join([block["start"], *shown, caption + "\n", block["end"]])

    return BLOCK.sub(filled, page)


def describe_machine() -> str:
    devices = subprocess.check_output(["build/bin/kiln", "devices", "--json"], text=True)
    cpu = json.loads(devices.splitlines()[0])
    return f"{cpu['name']}, with {cpu['threads']} processors"


def run(command: str) -> str:
    """Returns what the command prints, and shows that as it comes."""
    lines = []
    with subprocess.Popen(command.split(), stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout or ():
            print(line, end="", flush=True)
            lines.append(line)
    if process.returncode != 0:
        raise SystemExit(f"{command} failed, so the manual stays as it was.")
    return "".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench record", description=__doc__)
    parser.add_argument("names", nargs="+", choices=COMMANDS)
    names = parser.parse_args().names
    machine = describe_machine()
    for name in names:
        output = run(COMMANDS[name])
        for page in map(Path, PAGES):
            page.write_text(rewrite(page.read_text(), name, output, machine))
        if name == "suite":
            shutil.copy("build/bench/suite.svg", "docs/speed.svg")


if __name__ == "__main__":
    main()
