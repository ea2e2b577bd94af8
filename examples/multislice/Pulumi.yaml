name: multislice
description: Several TPU slices from one queued request
runtime: python
