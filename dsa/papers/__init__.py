"""The two papers' experiments, rivals and reports. Only `dsa reproduce` imports it."""
