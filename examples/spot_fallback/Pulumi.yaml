name: spot-fallback
description: A Spot TPU in the first of several zones that has room
runtime: python
