from exposure_bias.cli import main

main()
