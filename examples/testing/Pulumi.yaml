name: training
description: A program with tests of its own
runtime:
  name: python
  options:
    # Written out, as the provider is not told of a toolchain that Pulumi infers from a lock file.
    # This uses the active environment. With uv, say `toolchain: uv` and `virtualenv: PATH/TO/.venv`.
    toolchain: pip
