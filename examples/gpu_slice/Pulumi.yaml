name: gpu-slice
description: A TPU node on a network, disk and service account from pulumi-gcp
runtime: python
