name: multislice
description: Several TPU slices from one queued resource
runtime: python
