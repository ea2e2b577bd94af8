name: training
description: A program with tests of its own
runtime: python
