"""`--help` of every command, in a terminal of 80 columns."""

import re

import pytest
from typer.main import get_command

from pulumi_hypercompute import cli


def walk(command, path=()):
    yield path, command
    for name, each in getattr(command, "commands", {}).items():
        yield from walk(each, (*path, name))


def test_every_help_page_is_whole_in_80_columns(monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "80")
    commands = dict(walk(get_command(cli._application())))
    assert {(), ("sandbox",), ("emulator", "preempt")} < commands.keys()
    for path, command in commands.items():
        with pytest.raises(SystemExit, match="0"):
            cli.main([*path, "--help"])
        page = capsys.readouterr().out
        assert max(map(len, page.splitlines())) <= 80, page

        # A word that is broken over two lines, or a summary that is cut short, is not found again.
        texts = [command.help, *(parameter.help for parameter in command.params)]
        assert all(texts), f"Something has no help in:\n{page}"
        texts += [re.split(r"(?<=\.)\s", each.help)[0] for each in getattr(command, "commands", {}).values()]
        for text in texts:
            assert " ".join(text.split()) in " ".join(page.split()), page

        # An option's value is named for what it is, not for its Python type.
        assert not re.search(r"--[\w-]+ <(str|int|list|path|dir|file)", page), page
