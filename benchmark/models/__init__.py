"""Models as folders with a `model.toml`: finding them, their weights, and loading them."""
