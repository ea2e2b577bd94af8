name: quickstart
description: A TPU node, an accelerator slice and a Slurm cluster
runtime: python
main: examples/quickstart
