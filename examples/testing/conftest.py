pytest_plugins = ["pulumi_hypercompute.testing"]
