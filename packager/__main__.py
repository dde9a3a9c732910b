from packager.cli.main import main

main()
