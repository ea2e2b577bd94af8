"""How many examples a seeded property tries."""

import random

scale = 1
"""Set by `--thorough`, before any test module is imported."""


def examples(usual):
    return usual * scale


def some(cases, usual, seed=""):
    """A seeded sample of `cases`, or under `--thorough` all of them."""
    return list(cases) if scale > 1 else random.Random(seed).sample(cases, min(usual, len(cases)))
