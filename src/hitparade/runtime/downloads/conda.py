"""Installs one conda-forge package: `python -m hitparade.runtime.downloads.conda SPEC FOLDER CACHE`."""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def install_package(spec: str, folder: Path, cache: Path) -> None:
    print("reading the package index", flush=True)
    gateway = Gateway(cache_dir=cache / "index")
    records = await solve(["conda-forge"], [spec], gateway=gateway, virtual_packages=VirtualPackage.detect())
    megabytes = sum(record.size or 0 for record in records) // 10**6
    print(f"{len(records)} packages, {megabytes} MB", flush=True)
    await install(records, folder, cache_dir=cache / "packages", show_progress=False)


if __name__ == "__main__":
    try:
        asyncio.run(install_package(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])))
    except Exception as error:  # Rattler's errors share no base class.
        sys.exit(" ".join(str(error).split())[:300])
    os._exit(0)  # The installer's threads can crash an interpreter that shuts down in order.
