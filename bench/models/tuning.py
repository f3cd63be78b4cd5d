"""What tuning gains: each model's first program is tuned, and then timed beside its default."""

import argparse
import statistics
import tempfile
from typing import Any

from catalogue import call_of, networks_of
from model import Network
from results import milliseconds
from speed import check
from tables import Table
from turns import Contender, take_turns

import kiln

TABLE = Table(
    {"Program": -16, "Input": -10, "Trials": 6, "Untuned, ms": 11, "Tuned, ms": 9}
    | {"Speed-up": 8, "By round": -12}
)


def speed_up(network: Network, arguments: argparse.Namespace, cache: str) -> float:
    """Prints the line of the network's first case. The sizes are still read at run time."""
    case, weights = network.cases()[0], list(network.weights.arrays().values())
    options: dict[str, Any] = {"threads": arguments.threads, "target": arguments.target}
    untuned = kiln.compile(network.program, cache=kiln.CacheOptions(mode="off"), **options)
    inputs = [*case.inputs.values(), *weights]
    result = kiln.tune(
        network.program, budget=arguments.budget, inputs=inputs, cache=cache, **options
    )
    tuned = kiln.compile(network.program, cache=cache, **options)

    before, after = contenders = [
        Contender(name, call_of(network, kernel.bind(*weights), case), is_peer=False)
        for name, kernel in (("untuned", untuned), ("tuned", tuned))
    ]
    check(network.name, contenders)
    take_turns(contenders, 3 * arguments.rounds)
    rounds = [a / b for a, b in zip(before.seconds, after.seconds, strict=True)]
    TABLE.print_line(
        network.name,
        case.label,
        str(result.trials),
        milliseconds(before.median),
        milliseconds(after.median),
        f"{before.median / after.median:.2f}",
        f"{min(rounds):.2f} to {max(rounds):.2f}",
    )
    return before.median / after.median


def run(arguments: argparse.Namespace) -> None:
    TABLE.print_heading()
    with tempfile.TemporaryDirectory() as folder:
        gains = [
            speed_up(networks_of(model, arguments.layers)[0], arguments, f"{folder}/{model}.db")
            for model in arguments.models
        ]
    TABLE.print_line("Mean", "", "", "", "", f"{statistics.geometric_mean(gains):.2f}", "")
