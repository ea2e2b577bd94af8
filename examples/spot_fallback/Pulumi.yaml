name: spot-fallback
description: A Spot TPU in the first of several zones that has room
runtime:
  name: python
  options:
    # Written out, as the provider is not told of a toolchain that Pulumi infers from a lock file.
    # This uses the active environment. With uv, say `toolchain: uv` and `virtualenv: PATH/TO/.venv`.
    toolchain: pip
