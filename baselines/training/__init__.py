"""One training loop for every baseline, driven by recipe files."""
