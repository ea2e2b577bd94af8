"""OpenTofu with Google's provider, fenced in and pointed at an emulator.

tofu = Tofu(folder, emulator.url, slices(3) + clusters(1), poll_interval="1s")
tofu.apply()
"""

import json
import re
from string import Template

from tests.support.peer_fence import Peer, installed

PROVIDER = Template("""
terraform {
  required_providers {
    google = { source = "registry.terraform.io/hashicorp/google" }
  }
}

provider "google" {
  project       = "demo"
  access_token  = "unused"
  poll_interval = $poll_interval

  # No default endpoint then names a real host, and the look-up of the caller's identity is skipped.
  universe_domain = "nowhere.invalid"

  compute_custom_endpoint             = "$url/compute/v1/"
  hypercomputecluster_custom_endpoint = "$url/v1/"
}
""")

SLICES = Template("""
resource "google_compute_resource_policy" "slice" {
  count  = $count
  name   = "$prefix$${count.index}"
  region = "us-east5"
  workload_policy {
    type                 = "HIGH_THROUGHPUT"
    accelerator_topology = "$topology"
  }
}

resource "google_compute_instance_template" "slice" {
  count        = $count
  name         = "$prefix$${count.index}"
  region       = "us-east5"
  machine_type = "$machine_type"
  disk {
    source_image = "$image"
    disk_type    = "hyperdisk-balanced"
  }
  network_interface { network = "default" }
  scheduling { on_host_maintenance = "TERMINATE" }
}

resource "google_compute_instance_group_manager" "slice" {
  count              = $count
  name               = "$prefix$${count.index}"
  base_instance_name = "$prefix$${count.index}"
  zone               = "us-east5-b"
  target_size        = $hosts
  wait_for_instances = $wait
  target_size_policy { mode = "BULK" }
  instance_lifecycle_policy { default_action_on_failure = "DO_NOTHING" }
  version { instance_template = google_compute_instance_template.slice[count.index].self_link }
  resource_policies { workload_policy = google_compute_resource_policy.slice[count.index].self_link }
}
""")

CLUSTERS = Template("""
resource "google_hypercomputecluster_cluster" "lab" {
  count      = $count
  cluster_id = "$prefix$${count.index}"
  location   = "us-central1"

  network_resources {
    id = "net"
    config {
      existing_network {
        network    = "projects/demo/global/networks/ml"
        subnetwork = "projects/demo/regions/us-central1/subnetworks/ml"
      }
    }
  }
  storage_resources {
    id = "home"
    config {
      existing_filestore { filestore = "projects/demo/locations/us-central1-b/instances/home" }
    }
  }
  compute_resources {
    id = "gpu"
    config {
      new_${capacity}_instances {
        zone         = "us-central1-b"
        machine_type = "$machine_type"
      }
    }
  }

  orchestrator {
    slurm {
      login_nodes {
        count        = 1
        zone         = "us-central1-b"
        machine_type = "n2-standard-8"
        storage_configs {
          id          = "home"
          local_mount = "/home"
        }
      }
      node_sets {
        id                = "gpu"
        compute_id        = "$compute_id"
        static_node_count = $nodes
        storage_configs {
          id          = "home"
          local_mount = "/home"
        }
      }
      partitions {
        id           = "train"
        node_set_ids = ["gpu"]
      }
    }
  }
}
""")

IMAGE = "projects/ubuntu-os-accelerator-images/global/images/family/ubuntu-accel-2204-amd64-tpu-v5e-v5p-v6e"


def slices(count=1, *, prefix="slice", machine_type="ct6e-standard-4t", topology="4x4", hosts=4, wait=False):
    """On-demand slices in us-east5-b. Without `wait`, the provider does not wait for their VMs."""
    return SLICES.substitute(locals(), image=IMAGE, wait=json.dumps(wait))


def clusters(
    count=1, *, prefix="lab", capacity="spot", machine_type="a4-highgpu-8g", nodes=2, compute_id="gpu"
):
    """Slurm clusters in us-central1, on a network and a Filestore that exist. `capacity` may be on_demand."""
    return CLUSTERS.substitute(locals())


class Tofu(Peer):
    """One initialised working folder. `poll_interval` is text such as "1s"; the provider's own is 10 s."""

    def __init__(self, folder, url, resources, *, poll_interval=None):
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+", url), f"{url} is not on loopback"
        prefix = installed("tofu")
        super().__init__(prefix / "bin" / "tofu", folder, {"CHECKPOINT_DISABLE": "1", "TF_INPUT": "0"})
        settings = self.folder / "tofurc"
        mirror = json.dumps(str(prefix / "plugins"))
        settings.write_text(f"provider_installation {{\n  filesystem_mirror {{ path = {mirror} }}\n}}\n")
        self.environment.update(TF_CLI_CONFIG_FILE=str(settings), TF_CLI_ARGS="-no-color")
        provider = PROVIDER.substitute(url=url, poll_interval=json.dumps(poll_interval))
        (self.folder / "provider.tf").write_text(provider)
        self.write(resources)
        self.run("init")

    def write(self, resources):
        (self.folder / "main.tf").write_text(resources)

    def apply(self, *options, **how):
        return self.run("apply", "-auto-approve", *options, **how)

    def destroy(self, *options, **how):
        return self.run("destroy", "-auto-approve", *options, **how)

    def plan(self, *options):
        """Its `returncode` is 0 for no changes, 1 for an error and 2 for changes."""
        return self.run("plan", "-detailed-exitcode", *options, check=False)
