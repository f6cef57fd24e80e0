"""A dev set for pairs that came without one."""

import random
from collections import Counter
from collections.abc import Sequence

from data_prep.errors import InputError
from data_prep.readers.nli import Pair
from data_prep.text import wording

MOST_HELD_OUT = 10_000  # more would slow each scoring, and tell little more


def hold_out(pairs: Sequence[Pair], share: float, seed: int) -> tuple[list[Pair], list[Pair]]:
    """Train and dev, with no premise on both sides. The order of the rows makes no difference."""
    premises = [wording(pair.premise) for pair in pairs]
    sizes, wanted = Counter(premises), min(share * len(pairs), MOST_HELD_OUT)
    held, count = set(), 0
    for premise in random.Random(seed).sample(sorted(sizes), len(sizes)):
        if count < wanted and count + sizes[premise] <= len(pairs) / 2:
            held.add(premise)
            count += sizes[premise]
    if not held:
        raise InputError("the pairs have one premise, so none can be held out; give --dev")
    train = [pair for pair, premise in zip(pairs, premises, strict=True) if premise not in held]
    return train, [pair for pair, premise in zip(pairs, premises, strict=True) if premise in held]
