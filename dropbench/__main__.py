from dropbench.harness.cli import main

main()
