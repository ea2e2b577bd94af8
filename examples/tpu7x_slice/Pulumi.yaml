name: tpu7x-slice
description: A two-host TPU7x slice on Compute Engine
runtime: python
