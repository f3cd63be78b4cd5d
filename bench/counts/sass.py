"""A kernel's machine code as a control flow graph, with its loops and the paths through them."""

import re
import subprocess
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

# The multiplications and additions of one warp's 16x8x16 product, which is the unit of tensor work.
UNIT = 2 * 16 * 8 * 16
# A TMA copy's size is in its tensor map. This stands for "wider than any thread's access".
TMA_BYTES = 128

LINE = re.compile(
    r"^(?:\.text\.(?P<kernel>\S+):|(?P<label>\.L_x_\d+):"
    r"|\s*/\*\w+\*/\s+(?P<guard>@\S+\s+)?(?P<opcode>[A-Z][\w.]*)(?P<operands>[^;]*);)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Instruction:
    opcode: str
    operands: str = ""
    guarded: bool = False

    @cached_property
    def family(self) -> str:
        # On sm_80, a long jump out of a loop is a call to a label.
        if self.opcode.startswith("CALL") and ".L_x_" in self.operands:
            return "BRA"
        return self.opcode.partition(".")[0]

    @cached_property
    def work(self) -> float:
        """For each warp, in units."""
        if shape := re.match(r"HGMMA\.(\d+)x(\d+)x(\d+)", self.opcode):
            rows, columns, terms = map(int, shape.groups())
            return 2 * (rows // 4) * columns * terms / UNIT
        if shape := re.match(r"HMMA\.168(\d+)", self.opcode):
            return int(shape[1]) / 16
        return 0

    @cached_property
    def width(self) -> int:
        """The bytes that one thread moves, if it is a load or a store."""
        if self.family in ("UTMALDG", "UTMASTG"):
            return TMA_BYTES
        bits = re.search(r"\.[US]?(8|16|64|128)(\.|$)", self.opcode)
        return int(bits[1]) // 8 if bits else 4

    @cached_property
    def loaded(self) -> int:
        """From global memory."""
        return self.width if self.family in ("LDG", "LDGSTS", "UTMALDG") else 0

    @cached_property
    def stored(self) -> int:
        return self.width if self.family in ("STG", "UTMASTG") else 0


@dataclass
class Trace:
    """The instructions along one path."""

    code: list[Instruction]

    @property
    def work(self) -> float:
        return sum(each.work for each in self.code)

    @property
    def loaded(self) -> int:
        return sum(each.loaded for each in self.code)

    @property
    def stored(self) -> int:
        return sum(each.stored for each in self.code)

    def count(self, prefix: str) -> int:
        return sum(each.opcode.startswith(prefix) for each in self.code)

    def __str__(self) -> str:
        kinds = Counter(
            each.opcode if each.loaded or each.stored or each.family == "MUFU" else each.family
            for each in self.code
        )
        return f"{len(self.code)}: " + ", ".join(f"{n} {kind}" for kind, n in kinds.most_common())


@dataclass
class Block:
    """A basic block."""

    code: list[Instruction] = field(default_factory=list)
    successors: list[int] = field(default_factory=list)

    @cached_property
    def merit(self) -> tuple[float, ...]:
        """A steady path does the most work, and of those that do, it is the shortest."""
        trace = Trace(self.code)
        calls = sum(each.family == "CALL" for each in self.code)
        return trace.work, trace.stored, trace.loaded, -calls, -len(self.code)


@dataclass(frozen=True)
class Loop:
    head: int
    # The blocks that branch back to the head.
    latches: frozenset[int]
    body: frozenset[int]


class Kernel:
    def __init__(self, code: list[Instruction], labels: dict[str, int]) -> None:
        ends = {n + 1 for n, each in enumerate(code) if each.family in ("BRA", "EXIT", "RET")}
        starts = sorted(({0, *labels.values()} | ends) - {len(code)})
        number = {start: n for n, start in enumerate(starts)}
        self.blocks = []
        for start, end in zip(starts, [*starts[1:], len(code)], strict=True):
            last = code[end - 1]
            targets = []
            goes_on = last.guarded or last.family not in ("BRA", "EXIT", "RET")
            if last.family == "BRA":
                targets = [labels[label] for label in re.findall(r"\.L_x_\d+", last.operands)]
                # A condition may also be an operand, or a modifier as in BRA.DIV.
                goes_on |= last.opcode.startswith("BRA.") or not last.operands.startswith("`")
            if goes_on:
                targets.append(end)
            self.blocks.append(
                Block(
                    [each for each in code[start:end] if each.family != "NOP"],
                    [number[target] for target in targets if target in number],
                )
            )

    @cached_property
    def order(self) -> dict[int, int]:
        """The reachable blocks in reverse post-order, in which only a loop's edge goes back."""
        finished: list[int] = []
        seen = {0}
        stack = [(0, iter(self.blocks[0].successors))]
        while stack:
            block, rest = stack[-1]
            following = next((each for each in rest if each not in seen), None)
            if following is None:
                finished.append(block)
                stack.pop()
            else:
                seen.add(following)
                stack.append((following, iter(self.blocks[following].successors)))
        return {block: place for place, block in enumerate(reversed(finished))}

    @cached_property
    def loops(self) -> list[Loop]:
        predecessors: dict[int, list[int]] = {block: [] for block in self.order}
        for block in self.order:
            for successor in self.blocks[block].successors:
                predecessors[successor].append(block)
        found = []
        for head, place in self.order.items():
            latches = [each for each in predecessors[head] if self.order[each] >= place]
            body, waiting = {head}, list(latches)
            while waiting:
                if (block := waiting.pop()) not in body and self.order[block] > place:
                    body.add(block)
                    waiting += predecessors[block]
            if latches:
                found.append(Loop(head, frozenset(latches), frozenset(body)))
        return found

    def steady_path(self, start: int, ends: Iterable[int], within: Iterable[int]) -> list[int]:
        """The path of greatest merit. It goes once through any loop that is tested at its end."""
        best = {start: (self.blocks[start].merit, [start])}
        for block in sorted(within, key=self.order.__getitem__):
            if block not in best:
                continue
            merit, path = best[block]
            for successor in self.blocks[block].successors:
                if self.order[successor] <= self.order[block]:
                    continue
                more = tuple(map(sum, zip(merit, self.blocks[successor].merit, strict=True)))
                if successor not in best or best[successor][0] < more:
                    best[successor] = more, [*path, successor]
        return max((best[end] for end in ends if end in best), default=((), []))[1]

    def trace(self, path: Iterable[int]) -> Trace:
        return Trace([each for block in path for each in self.blocks[block].code])

    def trip(self, loop: Loop) -> Trace:
        return self.trace(self.steady_path(loop.head, loop.latches, loop.body))

    def whole_path(self) -> list[int]:
        """From the entry to an exit."""
        exits = [block for block in self.order if self.trace([block]).count("EXIT")]
        return self.steady_path(0, exits, self.order)


def disassemble(cubin: Path, nvdisasm: Path) -> dict[str, Kernel]:
    """By name."""
    # It warns of the newer ELF format of CUDA 13's files, and reads them all the same.
    done = subprocess.run([nvdisasm, "--print-code", cubin], capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(f"nvdisasm cannot read {cubin}: {done.stderr}")
    parts: dict[str, tuple[list[Instruction], dict[str, int]]] = {}
    code: list[Instruction] = []
    labels: dict[str, int] = {}
    for line in LINE.finditer(done.stdout):
        if line["kernel"]:
            code, labels = parts[line["kernel"]] = [], {}
        elif line["label"]:
            labels[line["label"]] = len(code)
        else:
            code.append(Instruction(line["opcode"], line["operands"].strip(), bool(line["guard"])))
    return {name: Kernel(*part) for name, part in parts.items()}
