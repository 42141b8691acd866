"""Runs: from models or files of predictions to results."""
