"""The Banknote Authentication data: Volker Lohweg (2012), UCI Machine Learning Repository, CC BY 4.0."""

import os
from dataclasses import replace
from os import PathLike

import numpy as np

from strategic_usage.core.errors import InputError
from strategic_usage.core.population import Population

CREDIT = (
    "Banknote Authentication: Volker Lohweg (2012), UCI Machine Learning Repository, CC BY 4.0, "
    "doi:10.24432/C55P57."
)
VARIABLE = "STRATEGIC_USAGE_BANKNOTE"
URL = "https://archive.ics.uci.edu/ml/machine-learning-databases/00267/data_banknote_authentication.txt"
SHA256 = "d0539aaed2139ba7a587b3e34fb345ce503ff7d5d33dbf9912d8e195ce425cb9"
_ROW_DIGEST = -121785.3279


class UnavailableError(InputError):
    """There is no local copy, and the download failed."""


def read_banknote(path: str | PathLike[str] | None = None) -> Population:
    """The Banknote data, standardised, with class 1 as good.

    It is read from `path`, or else from the file that the variable STRATEGIC_USAGE_BANKNOTE names. With
    neither, it is downloaded from UCI once, and cached.

    For example, `read_banknote("banknote.txt")` gives 1,372 users with four features, 610 of them good.
    """
    from strategic_usage.data.read import read_population

    path = path or os.environ.get(VARIABLE) or _download()
    people = read_population(path, label=5, good=1, prepare="standard")
    if people.counts != {"users": 1372, "good": 610, "bad": 762, "features": 4}:
        raise InputError(
            f"{path} is not the Banknote data, which has 1,372 rows, 610 of class 1: {people!r}."
        )
    origin = replace(people.origin, public=True)
    return Population(
        people.x,
        people.y,
        feature_names=people.feature_names,
        encoder=people.encoder,
        notes=people.notes,
        origin=origin,
    )


def banknote_notices(people: Population) -> list[str]:
    """The credit, and a warning for other rows or another order. Line ends do not matter."""
    digest = np.arange(len(people)) @ (people.x.sum(axis=1) + people.y)
    differs = "This copy of Banknote differs from UCI's in its rows or their order, so claims may fail."
    return [CREDIT] if abs(digest - _ROW_DIGEST) < 1e-3 else [CREDIT, differs]


def _download() -> str:
    import pooch

    pooch.get_logger().setLevel("WARNING")
    try:
        folder, downloader = pooch.os_cache("strategic-usage"), pooch.HTTPDownloader(timeout=5)
        return pooch.retrieve(URL, f"sha256:{SHA256}", "banknote.txt", folder, downloader=downloader)
    except (OSError, ValueError) as error:
        cause = "its checksum is wrong" if type(error) is ValueError else type(error).__name__
        raise UnavailableError(
            f"Banknote could not be downloaded ({cause}); save {URL} and name the file with "
            f"--banknote FILE or the variable {VARIABLE}."
        ) from error
