"""AC power flow, and the sparse algebra behind it."""
