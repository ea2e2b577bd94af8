name: worker-gate
description: A TPU node, a readiness check of its workers, and each host's JAX settings
runtime: python
