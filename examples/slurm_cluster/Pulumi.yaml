name: slurm-cluster
description: A Slurm cluster with a reserved pool and a spot pool
runtime: python
