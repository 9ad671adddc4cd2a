"""How the other simulator is called."""

from pydantic import Field

from dsa.settings import Settings


class Labeller(Settings):
    command: tuple[str, ...] = ()  # gets a folder as its last argument. With none, folders are carried by hand
    calls: int = Field(1, ge=1)  # at once
    timeout_s: float = Field(600.0, gt=0)  # for each contingency of a call
    folder: str | None = None  # of its calls, where that is not inside the job's own
    tries: int = Field(5, ge=1)
