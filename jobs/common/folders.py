"""Where the folders that users name lie."""

import json
import os
from pathlib import Path

from dsa.data.storage import Folder, default_storage


def lasting_folder(location: str) -> Folder:
    """A folder that a user named. A submitted job may run in a temporary copy, so there it is under DSA_STORAGE."""
    submitted = json.loads(os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}"))  # which `ray.init` reads too
    in_copy = submitted.get("runtime_env", {}).get("working_dir")
    relative = "://" not in location and not Path(location).expanduser().is_absolute()
    return default_storage() / location if in_copy and relative else Folder(location)
