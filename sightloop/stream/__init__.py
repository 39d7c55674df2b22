"""Cameras and recordings in, frames out."""
