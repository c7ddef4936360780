"""The `tolka` command's entry."""

import gc


def run() -> None:
    gc.disable()  # What importing makes stays for good, and looking through it again and again would slow every start.
    from tolka.cli import main

    gc.freeze()
    gc.enable()
    main(prog_name="tolka")


if __name__ == "__main__":
    run()
