"""`rackproof matrix`."""

from typing import Annotated

import typer


def matrix(
    behave_arguments: Annotated[
        list[str] | None, typer.Argument(help="As for behave. A version may be a list: -D kubernetes=1.31,1.34")
    ] = None,
    cells: Annotated[
        int | None, typer.Option(min=1, help="How many cells run at once. By default, what the machine allows.")
    ] = None,
) -> None:
    """Run features on each version in clusters/matrix.yaml, and show a grid."""
    from rackproof.runner.matrix import Matrix

    raise typer.Exit(0 if Matrix(behave_arguments or [], cells).run() else 1)


matrix.context_settings = {"ignore_unknown_options": True}  # type: ignore[attr-defined]

COMMANDS = [matrix]
