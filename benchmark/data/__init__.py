"""From original files to prepared clips."""
