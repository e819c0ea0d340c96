"""Programs that are installed from conda-forge packages."""

from dataclasses import dataclass
from pathlib import Path

from rackproof.programs.base import Program


def create_environment(package: str, version: str, prefix: Path, scratch_directory: Path) -> None:
    import asyncio

    import rattler

    async def create() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            [f"{package} =={version}"],
            gateway=rattler.Gateway(cache_dir=scratch_directory / "conda-index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=scratch_directory / "conda-packages", show_progress=False)

    asyncio.run(create())


@dataclass(frozen=True, kw_only=True)
class CondaProgram(Program):
    package: str
    binaries: tuple[str, ...]
    """The binaries to keep. The others are deleted to reduce the cache size."""

    def build(self, output_directory: Path, scratch_directory: Path) -> None:
        create_environment(self.package, self.version, output_directory, scratch_directory)
        for binary in (output_directory / "bin").iterdir():
            if binary.name not in self.binaries:
                binary.unlink()
