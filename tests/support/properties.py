"""How many examples a seeded property tries."""

scale = 1
"""Set by `--thorough`, before any test module is imported."""


def examples(usual):
    return usual * scale
