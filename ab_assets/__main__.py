from ab_assets.cli.app import main

main()
