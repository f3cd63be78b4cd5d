"""The suite's times, as a table and as a chart."""

import statistics
from dataclasses import dataclass
from pathlib import Path

from tables import Table


@dataclass(frozen=True)
class Result:
    name: str
    # Seconds, by contender and then by round. Kiln's are "untuned", "tuned" and "fast_math".
    kiln: dict[str, list[float]]
    peers: dict[str, list[float]]
    # The least time that the machine's ceilings allow.
    floor: float

    @property
    def ours(self) -> list[float]:
        return self.kiln.get("tuned") or self.kiln["untuned"]

    @property
    def fastest_peer(self) -> str:
        return min(self.peers, key=lambda name: statistics.median(self.peers[name]))

    def ratio_of(self, seconds: list[float]) -> float:
        return statistics.median(self.peers[self.fastest_peer]) / statistics.median(seconds)

    @property
    def ratio(self) -> float:
        return self.ratio_of(self.ours)

    @property
    def untuned_share(self) -> float:
        return statistics.median(self.ours) / statistics.median(self.kiln["untuned"])

    @property
    def ratios_by_round(self) -> list[float]:
        return [a / b for a, b in zip(self.peers[self.fastest_peer], self.ours, strict=False)]


TABLE = Table(
    {"Program": -19, "Kiln, ms": 8, "Floor, ms": 9, "Fastest peer": -20, "Its ms": 6}
    | {"Ratio": 5, "By round": -12, "Untuned": 7, "`fast_math`": 11}
)


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:#.3g}".rstrip(".") if seconds < 0.9995 else f"{seconds * 1e3:.0f}"


def print_line(result: Result) -> None:
    peer, rounds = result.fastest_peer, result.ratios_by_round
    TABLE.print_line(
        f"`{result.name}`",
        milliseconds(statistics.median(result.ours)),
        milliseconds(result.floor),
        peer,
        milliseconds(statistics.median(result.peers[peer])),
        f"{result.ratio:.2f}",
        f"{min(rounds):.2f} to {max(rounds):.2f}",
        f"{result.untuned_share:.2f}",
        f"{result.ratio_of(loose):.2f}" if (loose := result.kiln.get("fast_math")) else "",
    )


SUMMARY = Table(
    {"Programs": -17, "Mean ratio": 10, "Least ratio": 11, "Untuned": 7, "`fast_math`": 11}
)


def print_summary(kind: str, results: list[Result]) -> None:
    def mean(values: list[float]) -> str:
        return f"{statistics.geometric_mean(values):.2f}" if values else ""

    ratios = [result.ratio for result in results]
    SUMMARY.print_line(
        f"{len(results)} {kind}",
        mean(ratios),
        f"{min(ratios):.2f}",
        mean([result.untuned_share for result in results]),
        mean([r.ratio_of(r.kiln["fast_math"]) for r in results if "fast_math" in r.kiln]),
    )


def draw(results: list[Result], path: Path) -> None:
    from matplotlib import pyplot

    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "kiln", "font.size": 9})
    ordered = sorted(results, key=lambda result: result.ratio)
    figure, axes = pyplot.subplots(figsize=(7, 0.7 + 0.24 * len(ordered)), layout="constrained")
    bars = axes.barh(
        [result.name for result in ordered],
        [result.ratio for result in ordered],
        color=["#c8551b" if result.ratio >= 1 else "#8a8a8a" for result in ordered],
    )
    labels = [f"{result.ratio:.2f}  {result.fastest_peer}" for result in ordered]
    axes.bar_label(bars, labels, padding=4)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xlabel="Kiln's speed, as a multiple of the fastest peer's", xmargin=0.3, ymargin=0.01)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
