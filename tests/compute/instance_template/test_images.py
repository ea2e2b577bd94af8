"""A shorthand for an image is looked up, never guessed from its spelling."""

import pytest

from pulumi_hypercompute.emulator import Fault
from pulumi_hypercompute.emulator.compute import images
from tests.support.checks import failure, writes

DEBIAN = "projects/debian-cloud/global/images/family/debian-12"
PINNED = "common-cu124-v20250310-debian-11-py310"


def booting(image, machine_type="n2-standard-8"):
    return {"machine_type": machine_type, "disks": [{"source_image": image}]}


def boot_disk(program):
    return program.live("t")["properties"]["disks"][0]["initializeParams"]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (
            f"deeplearning-platform-release/{PINNED}",
            f"projects/deeplearning-platform-release/global/images/{PINNED}",
        ),
        ("ml-images/trainer-1741600000", "projects/ml-images/global/images/trainer-1741600000"),
        ("debian-12", DEBIAN),
        ("family/debian-12", DEBIAN),
        ("debian-cloud/debian-12", DEBIAN),
        ("trainer", "global/images/trainer"),
    ],
)
def test_a_shorthand_is_sent_as_the_path_that_exists(program, written, meant):
    program.up("InstanceTemplate", "t", **booting(written))
    assert boot_disk(program)["sourceImage"] == meant
    assert program.is_settled()


def test_googles_answer_outranks_the_spelling(program, monkeypatch):
    monkeypatch.setattr(images, "_exists", lambda project, name, is_family: not is_family)
    program.up("InstanceTemplate", "t", **booting("ml/base"))
    assert boot_disk(program)["sourceImage"] == "projects/ml/global/images/base"


def test_a_path_and_its_shorthands_are_one_image_with_one_template_name(program):
    name = program.engine.preview("InstanceTemplate", "t", **booting("debian-cloud/debian-12")).inputs["name"]
    assert program.up("InstanceTemplate", "t", **booting(DEBIAN)).outputs["name"] == name
    assert program.preview("t", **booting("debian-12")).op == "same"
    assert program.preview("t", **booting("debian-11")).op == "replace"
    program.edit("t", **booting("debian-11"))
    assert program.edit("t", **booting("global/images/debian-11")).op == "replace"


def test_a_shorthand_that_names_nothing_fails_with_what_was_tried(engine, cloud, monkeypatch):
    monkeypatch.setattr(images, "_exists", lambda *_: False)
    message = failure(engine.up, "InstanceTemplate", "t", **booting("ml/base"))
    assert "projects/ml/global/images/family/base, projects/ml/global/images/base" in message
    assert not writes(cloud)


def test_without_the_right_to_look_it_is_sent_with_a_warning(program, cloud):
    cloud.inject(Fault("permission", "GET", "/images/", times=None))
    assert "as you may not look it up" in program.up("InstanceTemplate", "t", **booting("debian-12")).text
    assert boot_disk(program)["sourceImage"] == DEBIAN


def test_a_default_boot_disk_is_never_smaller_than_its_image(program, monkeypatch):
    monkeypatch.setattr(images, "_SIZE_GB", "300")
    made = program.up("InstanceTemplate", "t", **booting("global/images/large", "g2-standard-8"))
    assert (boot_disk(program)["diskSizeGb"], made.outputs["boot_disk_size_gb"]) == ("300", 300)
    assert program.is_settled()
