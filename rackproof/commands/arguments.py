"""Arguments that several commands share with behave."""

from pathlib import Path
from typing import Annotated

import typer

DefinesOption = Annotated[
    list[str] | None, typer.Option("-D", "--define", metavar="NAME=VALUE", help="As for behave: -D kueue=0.17.8")
]
FeaturePathsArgument = Annotated[
    list[Path] | None, typer.Argument(help="Feature files, or directories of them. By default, features/.")
]
ClusterPathArgument = Annotated[Path, typer.Argument(help="A snapshot, or a file or directory of Kueue objects.")]
NodesOption = Annotated[Path | None, typer.Option(help="By default, those in PATH, or else in nodes.yaml.")]
JsonOption = Annotated[bool, typer.Option("--json", help="For a program.")]
PictureOption = Annotated[
    Path | None, typer.Option(metavar="FILE.svg", help="Also draw each cohort tree, with its loans.")
]
MarkdownOption = Annotated[bool, typer.Option("--markdown", help="For a pull request.")]


def parse_defines(defines: list[str] | None) -> dict[str, str]:
    return {name: value or "true" for name, _, value in (definition.partition("=") for definition in defines or ())}
