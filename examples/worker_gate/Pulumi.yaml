name: worker-gate
description: A TPU node, a gate on its workers, and each host's JAX settings
runtime: python
