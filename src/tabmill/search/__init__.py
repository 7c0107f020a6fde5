"""Candidates, the time budget, tuning, blending and calibration."""
