name: tpu7x-slice
description: A two-host TPU7x slice on Compute Engine
runtime:
  name: python
  options:
    # Written out, as the provider is not told of a toolchain that Pulumi infers from a lock file.
    # This uses the active environment. With uv, say `toolchain: uv` and `virtualenv: PATH/TO/.venv`.
    toolchain: pip
