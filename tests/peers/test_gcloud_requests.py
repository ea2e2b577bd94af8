"""For the same intent, our requests mean what gcloud's mean, and we adopt what it made as it is."""

import re
from pathlib import Path

import pytest

from tests.peers.edits import DELETES, EDITS
from tests.peers.intents import CLUSTER, CREATES, NODE, V6E, V6E_FLAGS
from tests.peers.meaning import MARK, REQUEST_ID, differences, leaves, meaning
from tests.support.checks import is_write
from tests.support.engine import Engine, Failed

PAGE = Path(__file__).parents[2] / "docs" / "peers.md"
RESERVED = "--reserved-instances=id=base,reservation=zones/us-central1-b/reservations/block"


def changes(cloud, action):
    cloud.clear_requests()
    action()
    return [sent for sent in cloud.requests if is_write(sent)]


def started(cloud, case, arguments=None):
    engine = Engine(cloud)
    case.needs(engine)
    if arguments:
        engine.up(case.kind, "x", name="x", **arguments)
    return engine


def our_request(engine, case, arguments):
    (sent,) = changes(engine.emulator, lambda: engine.up(case.kind, "x", name="x", **arguments))
    return sent


def changed(before, after):
    return {path: after.get(path) for path in before | after if before.get(path) != after.get(path)}


def assert_differ_in(theirs, ours, fields):
    found = differences(theirs, ours)
    assert found.keys() - {MARK, REQUEST_ID} == set(fields), found


def everything(cloud):
    """Every object as Google would show it, without marks, or what any write moves."""
    shown = {row.name: cloud.get(row.name) for row in cloud.objects()}
    moved = re.compile(r"\.(fingerprint|updateTime|timestamp)$|\.labels\.(pulumi-)?hypercompute-")
    found = {path: value for path, value in leaves(shown) if not moved.search(path)}
    for path in [path for path in found if path.endswith(".description")]:
        found[path] = re.sub(r"\n?pulumi-hypercompute owner=.*", "", found[path])
    return {path: value for path, value in found.items() if value not in ("", {})}


def assert_adopted_as_it_is(engine, kind, arguments):
    cloud, before = engine.emulator, everything(engine.emulator)
    for sent in changes(cloud, lambda: engine.up(kind, "x", name="x", adopt=True, **arguments)):
        said = meaning(sent)
        assert sent.method == "PATCH" and said[MARK]
        assert said["?updateMask"] == ["labels"] or list(sent.body) == ["description"]
    assert everything(cloud) == before
    engine.refresh()
    assert engine.preview(kind, "x", name="x", **arguments).op == "same"


@pytest.mark.peers
@pytest.mark.parametrize("intent", CREATES, ids=str)
def test_a_create_means_the_same_and_is_adopted(intent, gcloud, cloud, start_cloud):
    engine, stated = started(cloud, intent), intent.arguments | intent.stated
    (theirs,) = changes(cloud, lambda: gcloud(intent.command))
    for arguments, fields in ((intent.arguments, intent.differs + intent.remains), (stated, intent.remains)):
        assert_differ_in(theirs, our_request(started(start_cloud(), intent), intent, arguments), fields)
    assert_adopted_as_it_is(engine, intent.kind, stated)


@pytest.mark.peers
@pytest.mark.parametrize("name", ["a3-ultra " + RESERVED, "a4x-high " + RESERVED, "h4d-highmem-flex-start"])
def test_googles_reference_clusters_are_adopted(name, gcloud, engine):
    where = "--location=us-central1 --create-network=name=lab"
    made = gcloud(f"{CLUSTER} create x {where} --reference-architecture={name}")
    read = engine.get("Cluster", made["name"])
    parts = ("region", "network_resources", "storage_resources", "compute_resources", "slurm")
    assert_adopted_as_it_is(engine, "Cluster", {part: read[part] for part in parts})


@pytest.mark.peers
def test_what_gcloud_made_is_not_adopted_unasked(gcloud, engine, cloud):
    gcloud(f"{NODE} create x {V6E_FLAGS} --version=v2-alpha-tpuv6e")
    cloud.clear_requests()
    with pytest.raises(Failed, match="adopt=True"):
        engine.up("TpuNode", "x", name="x", **V6E)
    # gcloud gives public addresses unasked, and this program would take them away.
    with pytest.raises(Failed, match="enable_external_ips"):
        engine.up("TpuNode", "x", name="x", adopt=True, **V6E)
    assert not any(map(is_write, cloud.requests))


def inputs(engine):
    found = leaves({key: value for key, value in engine.state["x"].inputs.items() if key != "__hc"})
    flat = {}
    for path, value in found:
        path = re.sub(r"\[(\d+)\]", r".\1", path)
        flat |= (
            {f"{path}.{n}": each for n, each in enumerate(value)} if type(value) is list else {path: value}
        )
    return {path: value for path, value in flat.items() if value != {}}


@pytest.mark.peers
@pytest.mark.parametrize("edit", EDITS, ids=str)
def test_an_edit_means_the_same_and_is_the_only_drift(edit, gcloud, cloud, start_cloud):
    engine, twin = (started(each, edit, edit.arguments) for each in (cloud, start_cloud()))
    before, there, here = inputs(engine), everything(cloud), everything(twin.emulator)

    (theirs,) = changes(cloud, lambda: gcloud(edit.command))
    assert_differ_in(theirs, our_request(twin, edit, edit.arguments | edit.edit), edit.remains)
    assert changed(there, everything(cloud)) == changed(here, everything(twin.emulator)) != {}

    engine.refresh()
    assert changed(before, inputs(engine)) == edit.drift
    assert engine.up(edit.kind, "x", name="x", **edit.arguments).op == ("update" if edit.drift else "same")
    engine.refresh()
    assert inputs(engine) == before


@pytest.mark.peers
@pytest.mark.parametrize("kind", DELETES)
def test_a_delete_means_the_same(kind, gcloud, cloud, start_cloud):
    intent = next(each for each in CREATES if each.kind == kind)
    _, twin = (started(each, intent, intent.arguments) for each in (cloud, start_cloud()))
    (theirs,) = changes(cloud, lambda: gcloud(DELETES[kind]))
    (ours,) = changes(twin.emulator, lambda: twin.destroy("x"))
    assert_differ_in(theirs, ours, ())


def test_the_page_lists_exactly_these_differences():
    section = (
        PAGE.read_text(encoding="utf-8").partition("## Differences from gcloud")[2].partition("\n## ")[0]
    )
    listed = set()
    for row in re.findall(r"^\| `.*", section, re.MULTILINE):
        kinds, fields, *words = row.strip("|").split("|")
        assert len(words) == 3 and all(map(str.strip, words)), row
        named = [re.findall("`(.+?)`", cell) for cell in (kinds, fields)]
        listed |= {(kind, field) for kind in named[0] for field in named[1]}
    held = {(case.kind, field) for case in CREATES + EDITS for field in case.remains}
    assert listed == held | {(case.kind, field) for case in CREATES for field in case.differs}
