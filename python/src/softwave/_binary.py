"""Finds softwave's executable."""

from __future__ import annotations

import os
import shutil
from importlib import metadata
from pathlib import Path

from ._results import Error


def find_binary() -> str:
    """Gives the one that SOFTWAVE_BINARY names, or else the wheel's own, or else the one on PATH."""
    if named := os.environ.get("SOFTWAVE_BINARY"):
        if found := shutil.which(named):
            return found
        raise Error(f"SOFTWAVE_BINARY is {named}, which is not an executable")
    site = Path(__file__).parent.parent
    places = [site / "bin" / "softwave"]  # where `pip install --target` puts it
    for distribution in metadata.distributions(name="softwave", path=[str(site)]):
        places += [Path(file.locate()) for file in distribution.files or () if file.name == "softwave"]
    for place in [*map(str, places), "softwave"]:
        if found := shutil.which(place):
            return found
    raise Error("there is no softwave executable; install the wheel that `make dist` builds, or set SOFTWAVE_BINARY")
