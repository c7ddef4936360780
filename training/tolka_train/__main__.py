from tolka_train.cli import main

main(prog_name="tolka-train")
