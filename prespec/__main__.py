from prespec.cli import main

main()
