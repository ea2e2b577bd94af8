import pytest

from tests.cli.kit import Command


@pytest.fixture
def command(engine, monkeypatch, capsys):
    return Command(engine, monkeypatch, capsys)
