import pytest

from tests.emulator.client import Cloud


@pytest.fixture
def cloud():
    with Cloud() as running:
        yield running
