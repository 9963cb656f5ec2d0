"""Reads images as they display, and writes palette images."""
