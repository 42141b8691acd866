"""Results: their format, their statistics, and where they are stored."""
