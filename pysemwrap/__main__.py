from pysemwrap.cli import main

main()
