"""Reference models, each a folder with a `model.toml`, and the loop that trains them."""
