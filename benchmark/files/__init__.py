"""Frames in the formats that people keep them in: arrays, images, videos, folders and archives."""
