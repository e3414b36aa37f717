from dialsweep.cli import main

main()
