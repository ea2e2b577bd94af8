"""gcloud, fenced in and pointed at an emulator that runs on a manual clock."""

import json
import shlex

from tests.support.checks import is_write
from tests.support.peer_fence import Peer, installed

SETTINGS = {
    "CLOUDSDK_AUTH_DISABLE_CREDENTIALS": "true",
    "CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK": "true",
    "CLOUDSDK_CORE_CHECK_GCE_METADATA": "false",
    "CLOUDSDK_CORE_DISABLE_FILE_LOGGING": "true",
    "CLOUDSDK_CORE_DISABLE_PROMPTS": "true",
    "CLOUDSDK_CORE_DISABLE_USAGE_REPORTING": "true",
    "CLOUDSDK_CORE_PROJECT": "demo",
    "CLOUDSDK_SURVEY_DISABLE_PROMPTS": "true",
    # The emulator has no batch endpoint.
    "CLOUDSDK_COMPUTE_DISABLE_BATCH_REQUEST": "true",
}
LONGER_THAN_ANY_WORK = 30


def from_gcloud(exchange):
    return "google-cloud-sdk" in exchange.headers.get("User-Agent", "")


class Gcloud(Peer):
    """Each change is first answered as under way, and has ended by gcloud's next call."""

    def __init__(self, folder, emulator):
        program = installed("gcloud")
        variables = {
            "CLOUDSDK_CONFIG": f"{folder}/config",
            "CLOUDSDK_PYTHON": str(program.parent / "python"),
            "CLOUDSDK_API_ENDPOINT_OVERRIDES_TPU": f"{emulator.url}/",
            "CLOUDSDK_API_ENDPOINT_OVERRIDES_HYPERCOMPUTECLUSTER": f"{emulator.url}/",
            "CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE": f"{emulator.url}/compute/v1/",
        }
        super().__init__(program, folder, SETTINGS | variables)
        self.emulator = emulator
        emulator.on_exchange(self._finish_work)

    def _finish_work(self, exchange):
        if from_gcloud(exchange) and is_write(exchange):
            self.emulator.advance(LONGER_THAN_ANY_WORK)

    def __call__(self, line):
        """Runs a command line, without its first word, and returns what it prints as JSON."""
        return json.loads(self.run(*shlex.split(line), "--format=json", timeout=120).stdout or "null")

    def refused(self, line):
        """The error of a command that must fail."""
        result = self.run(*shlex.split(line), check=False, timeout=120)
        assert result.returncode and "gcloud crashed" not in result.stderr, result.stderr
        return result.stderr
