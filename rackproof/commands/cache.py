"""`rackproof cache`."""

from typing import Annotated

import typer

ClearOption = Annotated[
    bool, typer.Option("--clear", help="Delete Go's caches, once running builds end. Installed binaries remain.")
]


def cache(clear: ClearOption = False) -> None:
    """Show the size and directory of each cache."""
    from rackproof.programs.base import get_cache_directory
    from rackproof.programs.go_cache import clear_go_cache, get_disk_usage, get_go_cache_directories, get_limit_bytes
    from rackproof.programs.ownership import is_owned
    from rackproof.programs.staging import remove_abandoned_scratch_directories

    limit_bytes = get_limit_bytes()
    if clear:
        clear_go_cache()
        remove_abandoned_scratch_directories()
    build_cache, module_cache = get_go_cache_directories()
    for description, directory in {
        "Installed binaries": get_cache_directory() / "programs",
        "Prepared etcd data": get_cache_directory() / "prepared",
        "Go build cache": build_cache,
        "Go module cache": module_cache,
    }.items():
        print(f"{description:18} {get_disk_usage(directory) / 1e6:7,.0f} MB  {directory}")
    print(f"Go's caches are trimmed to {limit_bytes / 1e9:g} GB after each install.")
    for directory in (build_cache, module_cache):
        if directory.exists() and not is_owned(directory):
            print(f"{directory} has no Rackproof ownership marker, so it is never trimmed or cleared.")


COMMANDS = [cache]
