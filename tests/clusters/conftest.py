import pytest

from pulumi_hypercompute.emulator import Scenario


@pytest.fixture
def cloud(start_cloud):
    """Each operation outlasts one look, and no more."""
    return start_cloud(Scenario.uniform(0.3))
