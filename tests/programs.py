"""Installs the programs that the tests drive, where they are missing: Java, Chromium, Postgres and MinIO.

Usage: programs.py FOLDER. MinIO comes from conda-forge into that folder, and the others from the system's packages.
"""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

import rattler

DEBIAN_PACKAGES = {
    "java": ["default-jre-headless"],
    "chromium": ["chromium", "fonts-dejavu-core"],
    "initdb": ["postgresql"],
}
CONDA_PACKAGES = ["minio-server ==2025.01.20.14.49.07", "minio-client ==2025.08.13.08.35.41"]


def is_installed(program):
    return shutil.which(program) or any(Path("/usr/lib/postgresql").glob(f"*/bin/{program}"))


def install_system_packages():
    missing = [program for program in DEBIAN_PACKAGES if not is_installed(program)]
    if not missing:
        return
    if not shutil.which("apt-get"):
        sys.exit(f"The tests need {', '.join(missing)} on the path. Install them with your system's package manager.")
    apt = ["sudo"] * (os.geteuid() != 0) + ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    packages = [package for program in missing for package in DEBIAN_PACKAGES[program]]
    print(f"Installing {', '.join(packages)}.", flush=True)
    subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "install", "--yes", "--no-install-recommends", *packages], check=True)


async def install_minio(folder):
    records = await rattler.solve(["conda-forge"], CONDA_PACKAGES, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, folder, show_progress=False)


if __name__ == "__main__":
    install_system_packages()
    folder = Path(sys.argv[1]).absolute()
    if not all(shutil.which(program) or (folder / "bin" / program).exists() for program in ("minio", "mc")):
        asyncio.run(install_minio(folder))
