from tolka.cli import main

main(prog_name="tolka")
