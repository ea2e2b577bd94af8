import pytest

from tests.compute.kit import Program


@pytest.fixture
def program(engine):
    return Program(engine)
