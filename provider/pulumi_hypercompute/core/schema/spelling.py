"""Converts names between snake_case and camelCase."""

import re


def camel(name: str) -> str:
    return re.sub("_(.)", lambda match: match[1].upper(), name)


def snake(name: str) -> str:
    return re.sub("(?<!^)(?=[A-Z])", "_", name).lower()
