from fastpost.cli import main

main()
