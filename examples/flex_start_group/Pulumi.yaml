name: flex-start-group
description: Two H100 hosts for four hours, queued with a resize request
runtime: python
