"""What a model costs to run: parameters, FLOPs and time."""
