name: worker-gate
description: A TPU node, a readiness check of its workers, and each host's JAX settings
runtime:
  name: python
  options:
    # Written out, as the provider is not told of a toolchain that Pulumi infers from a lock file.
    # This uses the active environment. With uv, say `toolchain: uv` and `virtualenv: PATH/TO/.venv`.
    toolchain: pip
