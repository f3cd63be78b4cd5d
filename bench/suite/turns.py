"""Timing contenders in turns, so that a machine whose speed drifts treats them all alike."""

import random
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field

# Long enough for the last contender's threads to stop spinning.
PAUSE = 0.12
# A turn lasts this long and has three calls, or ends when it is too long.
TURN = 0.08
TOO_LONG = 0.3
# A peer that takes this many times as long as another, in each of two rounds, sits the rest out.
HOPELESS = 2.0


@dataclass
class Contender:
    name: str
    call: Callable[[], object]
    is_peer: bool = True
    # For each round, the median time of a call in its turn.
    seconds: list[float] = field(default_factory=list)

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    def take_turn(self) -> None:
        time.sleep(PAUSE)
        self.call()  # Wakes its threads, and fills the caches.
        times: list[float] = []
        while sum(times) < (TOO_LONG if len(times) < 3 else TURN):
            start = time.perf_counter()
            self.call()
            times.append(time.perf_counter() - start)
        self.seconds.append(statistics.median(times))


def take_turns(contenders: list[Contender], rounds: int) -> None:
    for number in range(rounds):
        peers = [contender for contender in contenders if contender.is_peer]
        if number == 2 and peers:
            limit = HOPELESS * min(max(peer.seconds) for peer in peers)
            contenders = [c for c in contenders if not c.is_peer or min(c.seconds) <= limit]
        # So that none always finds the caches as the same other one left them.
        for contender in random.Random(number).sample(contenders, len(contenders)):
            contender.take_turn()
