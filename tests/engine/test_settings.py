"""Settings that would leak, go stale or mislead get a warning or a hint."""

import json

import pytest

from pulumi_hypercompute.engine.default_owner import default_owner
from tests.support.engine import Engine

NODE = {"zone": "us-east5-b", "accelerator_type": "v6e-8"}


class Declaring(Engine):
    """An engine whose program sends `record` beside the arguments."""

    record = None

    def _registered(self, kind, name, arguments):
        props = super()._registered(kind, name, arguments)
        return props | {"__hc": props["__hc"] | self.record}


@pytest.fixture
def engine(cloud):
    return Declaring(cloud)


@pytest.mark.parametrize(("secret_settings", "warnings"), [([], 1), (["accessToken"], 0)])
def test_a_credential_that_is_no_secret_gets_one_warning(engine, secret_settings, warnings):
    engine.record = {"withheld": ["accessToken"], "secret_settings": secret_settings}
    engine.begin()
    for name in "ab":
        engine.apply("TpuNode", name, **NODE)
    assert engine.text.count("pulumi config set --secret gcp:accessToken") == warnings


@pytest.mark.parametrize("login", ["", "ann@", "ann:one@", "bob:t@w%2Fo@"])
def test_the_owner_does_not_depend_on_who_logs_in_to_a_database(tmp_path, login):
    environ = {"PULUMI_BACKEND_URL": f"postgres://{login}db.example:5432/state?sslmode=require"}
    assert default_owner(environ, tmp_path) == "postgres://db.example:5432/state"


def test_a_backend_that_cannot_be_read_asks_for_an_owner_and_keeps_the_stored_one(
    engine, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    engine.record, engine.environ["PULUMI_HOME"] = {"owner": ""}, str(tmp_path)
    (tmp_path / "credentials.json").write_text(json.dumps({"current": "gs://state"}))
    made = engine.up("TpuNode", "old", **NODE)
    assert "hypercompute:owner" not in made.text

    (tmp_path / "credentials.json").write_text(json.dumps({"ciphertext": "made-up"}))
    again = engine.preview("TpuNode", "old", **NODE)
    assert (again.op, again.text, again.inputs["__hc"]["owner"]) == ("same", "", made.inputs["__hc"]["owner"])
    assert "pulumi config set hypercompute:owner" in engine.preview("TpuNode", "new", **NODE).text
    engine.record = {"owner": "team"}
    assert engine.preview("TpuNode", "new", **NODE).text == ""
