"""Untuned Kiln against PyTorch and ONNX Runtime."""

import argparse
import statistics
import sys
from typing import Any

import numpy as np
from catalogue import call_of, networks_of
from model import Array, Network
from results import Result, milliseconds
from tables import Table
from turns import Contender, take_turns

import kiln

TOLERANCE = 1e-4
TABLE = Table(
    {"Program": -16, "Input": -10, "Kiln, ms": 8, "ONNX Runtime, ms": 16, "PyTorch, ms": 11}
    | {"Ratio": 5, "By round": -12}
)
SUMMARY = Table({"Model": -12, "Mean ratio": 10, "Least ratio": 11})


def first_output(outputs: Any) -> Array:
    return np.array(outputs[0] if isinstance(outputs, tuple | list) else outputs).ravel()


def check(label: str, contenders: list[Contender]) -> None:
    answers = {contender.name: first_output(contender.call()) for contender in contenders}
    (reference, right), *others = answers.items()
    for name, answer in others:
        error = np.linalg.norm(answer - right) / np.linalg.norm(right)
        if not error <= TOLERANCE:
            sys.exit(f"{label}: {name} and {reference} differ by {error:.2g}")


def print_line(network: Network, result: Result) -> None:
    def fastest(family: str) -> str:
        times = [statistics.median(s) for n, s in result.peers.items() if family in n.lower()]
        return milliseconds(min(times)) if times else ""

    rounds = result.ratios_by_round
    TABLE.print_line(
        network.name,
        result.name,
        milliseconds(statistics.median(result.ours)),
        fastest("onnx"),
        fastest("torch"),
        f"{result.ratio:.2f}",
        f"{min(rounds):.2f} to {max(rounds):.2f}",
    )


def compare(network: Network, arguments: argparse.Namespace) -> list[float]:
    """Prints a line for each case, and gives their ratios."""
    import with_onnx
    import with_pytorch

    arrays, cases = network.weights.arrays(), network.cases()
    module = network.module(arrays).eval()
    peers = with_pytorch.eager(module) if "torch" in arguments.peers else {}
    if "onnx" in arguments.peers:
        example = cases[0].peer_inputs or cases[0].inputs
        folder = with_onnx.exported(network, module, example, arguments.exports)
        peers |= with_onnx.sessions(folder, arguments.threads)
    if "compile" in arguments.peers:
        peers |= with_pytorch.compiled(module, dynamic=bool(network.varying_axes))
    options = {"threads": arguments.threads, "target": arguments.target, "cache": arguments.cache}
    kernel = kiln.compile(network.program, **options).bind(*arrays.values())

    ratios = []
    for case in cases:
        if arguments.inputs and not set(case.label.split()) & set(arguments.inputs):
            continue
        theirs = [Contender(n, peer(case.peer_inputs or case.inputs)) for n, peer in peers.items()]
        ours = Contender("Kiln", call_of(network, kernel, case), is_peer=False)
        check(f"{network.name}, {case.label}", [*theirs, ours])
        take_turns([ours, *theirs], arguments.rounds)
        seconds = {peer.name: peer.seconds for peer in theirs}
        result = Result(case.label, {"untuned": ours.seconds}, seconds, floor=0)
        print_line(network, result)
        if arguments.all_peers:
            for peer in theirs:
                print(f"    {peer.name}: {milliseconds(peer.median)}", flush=True)
        ratios.append(result.ratio)
    return ratios


def run(arguments: argparse.Namespace) -> None:
    import with_onnx
    import with_pytorch

    versions = with_pytorch.start(arguments.threads), with_onnx.version()
    print(f"Peers: {', '.join(versions)}; {arguments.threads} threads each.\n")
    TABLE.print_heading()
    ratios = {}
    for model in arguments.models:
        networks = networks_of(model, arguments.layers)
        if found := [ratio for network in networks for ratio in compare(network, arguments)]:
            ratios[networks[0].name.split()[0]] = found
    if not ratios:
        sys.exit(f"None of these models has an input of {' or '.join(arguments.inputs)}")

    print()
    SUMMARY.print_heading()
    means = {name: statistics.geometric_mean(each) for name, each in ratios.items()}
    for name, each in ratios.items():
        SUMMARY.print_line(name, f"{means[name]:.2f}", f"{min(each):.2f}")
    least = min(min(each) for each in ratios.values())
    SUMMARY.print_line("All", f"{statistics.geometric_mean(means.values()):.2f}", f"{least:.2f}")
