"""Finds the matrix products in the tile IR that `explain` prints."""

import itertools
import re


def is_product(step: str, kept: set[str], reduced: set[str]) -> bool:
    """Whether two factors run along the reduced axis, each with an axis that the other lacks."""
    reads = [set(re.findall(r"[\w.]+", at)) for at in re.findall(r"\w\(([^()]*)\)", step)]
    axes = [indices & kept for indices in reads if indices & reduced]
    return " * " in step and any(a - b and b - a for a, b in itertools.combinations(axes, 2))


def products_in(loops: str) -> list[bool]:
    """For each product, whether it is on tensor cores. Peeled copies of one count once."""
    found: dict[tuple[int, str, str], bool] = {}
    nest, name, tensorised = 0, "", False
    axes: dict[str, set[str]] = {}
    for line in loops.splitlines():
        nest += not line.startswith(" ")
        word, _, rest = line.strip().partition(" ")
        if word == "compute":
            name, tensorised, axes = rest, False, {"over": set(), "reduce": set()}
        elif word in axes:
            axes[word].add(rest.split()[0])
        elif word == "on":
            tensorised = True
        elif re.fullmatch(r"acc\d+", word) and (
            tensorised or is_product(rest, axes["over"], axes["reduce"])
        ):
            key = nest, name, word
            found[key] = found.get(key, True) and tensorised
    return list(found.values())
