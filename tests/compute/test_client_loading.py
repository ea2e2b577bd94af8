import subprocess
import sys

SCRIPT = """
import sys
from pulumi_hypercompute.compute.shared.client import client_class
ours = client_class("RegionInstanceGroupManagers")
assert "google.cloud.compute_v1.services.firewalls" not in sys.modules
from google.cloud import compute_v1
from google.cloud.compute_v1 import FirewallsClient, Instance
assert compute_v1.RegionInstanceGroupManagersClient is ours and compute_v1.__version__
"""


def test_only_the_services_in_use_are_loaded_and_the_package_still_works_whole():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
