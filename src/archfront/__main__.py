from archfront.cli.main import main

main()
