from exposure_bias.commands.cli import main

main()
