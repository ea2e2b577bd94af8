"""Scope aliases come from gcloud's table, and a corrected one leaves a stored resource alone."""

import pytest

from pulumi_hypercompute.core.schema.scopes import ROOT
from tests.tpu.helpers import NODE, SMALL

TEMPLATE = {"machine_type": "n2-standard-4", "disks": [{"source_image": "debian-cloud/debian-12"}]}


def account(*scopes):
    return {"service_account": {"scopes": list(scopes)}}


@pytest.mark.parametrize(
    ("alias", "parts"),
    [
        ("sql-admin", "sqlservice.admin"),
        ("Cloud-Source-Repos-RO", "source.read_only"),
        ("devstorage.read_only", "devstorage.read_only"),
        (
            "gke-default",
            "devstorage.read_only logging.write monitoring service.management.readonly servicecontrol "
            "trace.append",
        ),
    ],
)
def test_an_alias_becomes_gclouds_urls(engine, alias, parts):
    step = engine.preview(NODE, "it", **SMALL, **account(alias))
    assert sorted(step.inputs["service_account"]["scopes"]) == [ROOT + part for part in parts.split()]
    assert step.text == ""


def test_a_word_that_is_no_alias_is_warned_about(engine):
    assert 'did you mean "storage-rw"?' in engine.preview(NODE, "it", **SMALL, **account("storage_rw")).text
    assert engine.preview(NODE, "it", **SMALL, **account(ROOT + "drive")).text == ""


@pytest.mark.parametrize(("kind", "arguments"), [(NODE, SMALL), ("InstanceTemplate", TEMPLATE)])
@pytest.mark.parametrize("alias", ["sql-admin", "default"])
def test_a_resource_keeps_the_url_that_an_earlier_release_made_up(engine, kind, arguments, alias):
    engine.up(kind, "it", **arguments, **account(ROOT + alias))
    engine.refresh()
    step = engine.preview(kind, "it", **arguments, **account(alias))
    assert step.op == "same" and "which grants nothing" in step.text
    assert engine.preview(kind, "it", **arguments, **account(ROOT + "sqlservice.admin")).op == "replace"
