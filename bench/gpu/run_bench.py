#!/usr/bin/env python3
"""Tunes and times the suite on this machine's GPU, beside cuBLAS, PyTorch and torch.compile."""

import sys
import time

from kit import ROOT, Record, argument_parser, run, session
from suite import CASES


def troubles_of(record: Record) -> list[str]:
    troubles = [f"FAILED: {record['error'].splitlines()[0]}"] if "error" in record else []
    for name, details in record.get("contenders", {}).items():
        if "failure" in details:
            troubles.append(f"{name} did not run")
        if details.get("faults"):
            troubles.append(f"FAILED: {len(details['faults'])} of the tuner's candidates")
    return troubles


def outcome_of(record: Record) -> list[str]:
    if "error" in record:
        return []
    if record["rehearsal"]:
        timed = [name for name, details in record["contenders"].items() if "median_s" in details]
        return [f"right, and rehearsed as {', '.join(timed)}"]
    outcome = [
        f"{record['contenders']['kiln']['median_s'] * 1e3:9.4f} ms",
        f"{record['share_of_ceiling']:.2f} of the ceiling",
    ]
    if "fastest_peer" in record:
        outcome.append(f"{record['speed_vs_fastest_peer']:.2f} of {record['fastest_peer']}'s speed")
    return outcome


def salvaged(last_step: Record, reason: str) -> Record:
    """The record of a case whose process ended in this step. A peer's end is no fault of Kiln's."""
    record: Record = last_step | {"kind": "case"}
    step = record.pop("step")
    if step.startswith("peer "):
        record["contenders"][step.removeprefix("peer ")] = {"failure": reason}
    else:
        record.setdefault("error", f"{step}: {reason}")
    return record


def main() -> int:
    parser = argument_parser(__doc__, "bench.jsonl")
    parser.add_argument(
        "--only",
        nargs="+",
        choices=list(CASES),
        metavar="CASE",
        help=f"fewer cases, each of which then tunes for longer: {', '.join(CASES)}",
    )
    parser.add_argument(
        "--rehearse",
        action="store_true",
        help="tiny sizes, with PyTorch on the CPU: for a simulated GPU",
    )
    arguments = parser.parse_args()
    deadline = time.monotonic() + arguments.seconds

    with session(arguments.out) as results:
        gpu = results.gpu()
        waiting = list(dict.fromkeys(arguments.only or CASES))
        if gpu["target"] != "sm_90":
            print(f"This GPU is {gpu['target']}, so the cases that ask for mma.sync are left out.")
            waiting = [name for name in waiting if not CASES[name].schedule]
        # A crash, a hang or a kernel's fault costs one case, and another process takes up the rest.
        while waiting and time.monotonic() < deadline:
            mode = "rehearsal" if arguments.rehearse else "real"
            command = [sys.executable, str(ROOT / "contest.py"), str(results.path), str(deadline)]
            status, _ = run([*command, mode, *waiting], deadline, capture=False)
            records = results.read()
            if not any(record["kind"] == "ceilings" for record in records):
                sys.exit("PyTorch could not measure the GPU, so nothing was timed.")
            reason = "time ran out" if status is None else f"it ended with status {status}"
            if records[-1]["kind"] == "failure":
                reason = records.pop()["reason"]
            if records[-1]["kind"] == "step":
                results.add(**salvaged(records[-1], reason))
            done = {record["case"] for record in results.read() if record["kind"] == "case"}
            if done.isdisjoint(waiting):
                break
            waiting = [name for name in waiting if name not in done]
        for name in waiting:
            results.add(kind="case", case=name, error="it was never started")

        cases = [record for record in results.read() if record["kind"] == "case"]
        for record in cases:
            print(f"{record['case']:<24} {', '.join(outcome_of(record) + troubles_of(record))}")
    troubles = [trouble for record in cases for trouble in troubles_of(record)]
    return 1 if any(trouble.startswith("FAILED") for trouble in troubles) else 0


if __name__ == "__main__":
    sys.exit(main())
