"""k-means on NumPy arrays. It knows nothing of files, tables or images."""
