from vqtools.cli import main

main()
