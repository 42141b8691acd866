"""Masks: their files, their videos and their scores. Nothing here imports torch."""
