name: flex-start-group
description: Two flex-start H100 hosts that start together
runtime: python
