from rayfarm._cli import main

main()
