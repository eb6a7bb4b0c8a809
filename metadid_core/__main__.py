from metadid_core.cli import main

main()
