"""Imports into an `Engine`, and makes objects that carry no owner tag."""

import contextlib
import re
from unittest import mock

from pulumi_hypercompute.engine.importing import import_object
from pulumi_hypercompute.engine.request import RequestContext, RequestError
from pulumi_hypercompute.engine.state import Registration, ResourceMeta
from tests.support.engine import Failed, Saved, over_the_wire


class _Host:
    timeout, saves_partial_state = 0, True

    def __init__(self, engine, urn):
        self.engine, self.urn = engine, urn

    def abandoned(self):
        return False

    def log(self, level, subject, message):
        self.engine.messages.append(message)


def imported(engine, kind, name, resource_id):
    """Does what `pulumi import` does, and returns what it saved."""
    engine.begin()
    path = f"pulumi-python:dynamic/hypercompute:{kind}::{name}"
    registration = Registration(
        name, path, ("organization", "test", engine.stack), "tests", {}, ResourceMeta(), [], {}
    )
    request = RequestContext(
        kind, engine.runtime, _Host(engine, name), "read", resource_id, {}, {}, registration
    )
    try:
        with request.serving():
            result = import_object(request, registration)
    except RequestError as error:
        raise Failed(str(error)) from None
    engine.state[name] = Saved(kind, result.id, result.inputs, result.outputs)
    return engine.state[name]


def printed(engine, saved):
    """The arguments of the program that Pulumi prints. Those that it wraps become the engine's secrets."""
    arguments = over_the_wire(saved.inputs)
    engine.secrets = arguments.pop("__hc").get("secrets", [])
    return arguments


@contextlib.contextmanager
def by_hand():
    """What is created in here gets its owner tag under names that later reads do not know."""
    tags = "pulumi_hypercompute.core.schema.owner_tags"
    with (
        mock.patch(f"{tags}.OWNER_LABEL", "goog-maker"),
        mock.patch(f"{tags}.CLAIM_ID_LABEL", "goog-claim"),
        mock.patch(f"{tags}._LINE", re.compile(r"(?:^|\n)made by (\S+) as (\S+)$")),
        mock.patch(
            f"{tags}.OwnerTag.described",
            lambda tag, text: f"{text}\nmade by {tag.owner} as {tag.claim_id}".lstrip(),
        ),
    ):
        yield
