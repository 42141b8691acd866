"""Puts the VPTR and CDE papers' claims to the test, and writes results/REPRODUCTION.md."""
