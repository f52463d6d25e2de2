from dropbench.harness.cli.main import main

main()
