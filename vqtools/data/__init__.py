"""Reads and writes vectors, tables and images, and turns tables into features."""
