from pulumi_hypercompute.cli import main

main()
