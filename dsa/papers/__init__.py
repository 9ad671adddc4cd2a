"""The two papers' experiments, rivals and reports. Only `dsa reproduce` imports it."""

from typing import Any

Figures = dict[str, Any]  # the numbers of a table or a figure, as they are stored
