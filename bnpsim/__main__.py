from bnpsim.cli import main

main()
