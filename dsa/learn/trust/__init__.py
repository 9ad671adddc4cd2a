"""Whether a verdict can be trusted: calibration, drift and silent PMUs."""
