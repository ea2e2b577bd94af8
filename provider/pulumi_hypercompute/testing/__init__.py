"""Test Pulumi programs against the emulator, through the real Pulumi CLI.

`Stack` works with any test runner. For the fixtures, put this in `conftest.py`:

    pytest_plugins = ["pulumi_hypercompute.testing"]
"""

from pulumi_hypercompute.testing.stack import CommandFailedError, Result, Stack

__all__ = ["CommandFailedError", "Result", "Stack"]

# Only pytest reads this, so importing `Stack` does not need pytest.
pytest_plugins = ["pulumi_hypercompute.testing.fixtures"]
