name: fleet
description: Four spot TPU slices, from wherever there is room
runtime: python
