"""`rackproof steps`."""

from pathlib import Path
from typing import Annotated

import typer


def steps(
    markdown: Annotated[bool, typer.Option("--markdown", help="As a Markdown page.")] = False,
    editor: Annotated[
        bool, typer.Option("--editor", help="Write them to features/rackproof-steps.js, for Cucumber's extension.")
    ] = False,
) -> None:
    """List every phrase that a feature may use."""
    from rackproof.phrases.editor import write_editor_file
    from rackproof.phrases.reference import format_markdown, format_text
    from rackproof.runner.project import find_project_directory, load_steps

    if markdown and editor:
        raise typer.BadParameter("Give only one of --markdown and --editor.")
    project_directory = find_project_directory(Path.cwd())
    load_steps(project_directory)
    if editor:
        print(f"Wrote {write_editor_file(project_directory)}")
    else:
        print(format_markdown() if markdown else format_text())


COMMANDS = [steps]
