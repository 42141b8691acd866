"""The pictures in a run folder."""
