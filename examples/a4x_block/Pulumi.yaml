name: a4x-block
description: 72 GB200 GPUs in one NVLink domain, from a reservation
runtime: python
