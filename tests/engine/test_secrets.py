"""A planted secret shows nowhere."""

import pytest

from pulumi_hypercompute.emulator import Fault
from pulumi_hypercompute.engine.redaction import Redactor

TOKEN, NEWER = "tok-9f8e7d6c5b4a", "tok-0a1b2c3d4e5f"
PROGRAM = """
    import pulumi, pulumi_hypercompute as hc
    token = pulumi.Config().require_secret("token")
    script = pulumi.Output.concat("#!/bin/sh\\nexport API_KEY=", token, "\\n./train")
    node = hc.TpuNode("it", name="it", zone="us-east5-b", accelerator_type="v6e-8", {arguments})
    pulumi.export("metadata", node.metadata)
"""


@pytest.mark.cli
@pytest.mark.host
def test_a_secret_startup_script_is_never_printed_or_stored_in_clear(
    hypercompute_stack, hypercompute_emulator
):
    cloud, printed = hypercompute_emulator, []
    stack = hypercompute_stack(PROGRAM.format(arguments='metadata={"startup-script": script, "plain": "a"}'))
    stack.set_config("token", TOKEN, secret=True)

    cloud.inject(Fault("bad-request", "POST", message=f"Bad metadata near 'API_KEY={TOKEN}\\n./tr'"))
    printed += [stack.up("--diff", check=False).text, stack.up("--diff").text]
    assert "Bad metadata near '[secret]" in printed[0]
    assert TOKEN in cloud.get("projects/demo/locations/us-east5-b/nodes/it")["metadata"]["startup-script"]

    cloud.modify("it", {"metadata": {"startup-script": f"echo {NEWER}"}})
    printed += [stack.refresh("--diff").text, stack.preview("--diff").text]

    stack.write(PROGRAM.format(arguments='labels={"bad": token.apply(str.upper)}, tags=["a", script]'))
    printed += [stack.preview(check=False).text]
    assert "labels.bad" in printed[-1]

    # The program drops the script, and the update that should remove it is cut short.
    stack.write(
        PROGRAM.format(
            arguments='opts=pulumi.ResourceOptions(custom_timeouts=pulumi.CustomTimeouts(update="2s"))'
        )
    )
    cloud.inject(Fault("503", "PATCH", times=None, message=f"Cannot store {NEWER}"))
    printed += [stack.up("--diff", check=False).text, stack.refresh("--diff").text]
    printed += [stack.run("stack", "export").text]
    cloud.clear_faults()
    printed += [stack.up().text]
    assert "metadata" not in cloud.get("projects/demo/locations/us-east5-b/nodes/it")
    printed += [stack.destroy().text]

    stored = [path.read_text(errors="replace") for path in stack.folder.rglob("*") if path.is_file()]
    assert any("ciphertext" in text for text in stored)
    for text in printed + stored:
        assert TOKEN[4:] not in text.lower()
        assert NEWER[4:] not in text


@pytest.mark.parametrize(
    ("secret", "message", "expected"),
    [
        ("hunter2", 'value "hunter2" is bad', 'value "[secret]" is bad'),
        ("Ab.c9", 'bad label "Ab.c9"; try "ab-c9"', 'bad label "[secret]"; try "[secret]"'),
        ("a", "a bad name", "[secret] bad name"),
        ("echo one\nKEY=abc123xyz\n", "near abc123xyz, one node", "near [secret], one node"),
        ("correct horse battery staple", "near 'rect horse battery st'", "near '[secret]'"),
    ],
)
def test_redaction(secret, message, expected):
    assert Redactor([secret]).redact(message) == expected
