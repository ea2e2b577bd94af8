name: a4x-block
description: 72 GB200 GPUs in one NVLink domain, from a reservation
runtime:
  name: python
  options:
    # Written out, as the provider is not told of a toolchain that Pulumi infers from a lock file.
    # This uses the active environment. With uv, say `toolchain: uv` and `virtualenv: PATH/TO/.venv`.
    toolchain: pip
