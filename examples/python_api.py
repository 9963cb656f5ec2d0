"""The engine and each workflow, from Python."""

from sklearn.datasets import load_digits, load_sample_image

import vqtools

digits, classes = load_digits(return_X_y=True)

fit = vqtools.kmeans(digits, 10)
print(f"k-means: inertia {fit.inertia:,.0f}, sizes {fit.sizes}")

small = vqtools.quantize_image(load_sample_image("flower.jpg"), colors=32)
print(f"quantize: {len(small.png()):,} bytes at {small.psnr:.1f} dB")

duplicates = vqtools.find_duplicates(digits, threshold=0.98)
print(f"dedup: {len(digits[duplicates.keep]):,} of {duplicates.rows:,} rows kept")

sevens = vqtools.find_outliers(digits[classes == 7], reference=digits[classes != 7], scale="none")
print(f"outliers: {sevens.flagged} of {sevens.rows} sevens are unlike the other digits")

drift = vqtools.check_drift(digits, digits[classes < 5], scale="none")
print(f"drift: {drift.drift}, {drift.moved:.0%} of rows moved")

groups = vqtools.segment(digits, k=10, scale="none")
print(f"cluster: sizes {groups.sizes}, silhouette {groups.quality.silhouette:.2f}")

compressed = vqtools.compress_vectors(digits, bytes=16)
hits = vqtools.search_index(compressed, digits[0], top=4, rerank=digits)
print(f"compress: recall {compressed.recall:.2f}; nearest to row 0 are {hits.neighbor[0]}")
