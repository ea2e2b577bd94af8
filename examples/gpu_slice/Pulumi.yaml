name: gpu-slice
description: A4 VMs on RoCE networks from pulumi-gcp
runtime: python
