"""The base of every settings object, and the folder for files that can be made again."""

import os
from pathlib import Path

from platformdirs import user_cache_path
from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Frozen and validated. An unknown field is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def cache_folder(name: str) -> Path:
    """A folder under `DSA_CACHE`, or the user's cache. Deleting it costs time only."""
    return Path(os.environ.get("DSA_CACHE") or user_cache_path("gridsa")) / name
