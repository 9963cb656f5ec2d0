"""Places stores among generated customers, some of whom live on both sides of the 180° meridian."""

import numpy as np
import pyarrow as pa

import vqtools

rng = np.random.default_rng(0)
towns = np.array([[-18.14, 178.44], [-17.62, 177.45], [-16.8, 180.0], [-21.14, -175.2]])
homes = towns[rng.choice(4, 3000, p=[0.45, 0.3, 0.15, 0.1])] + rng.normal(0, 0.08, (3000, 2))
table = pa.table({"lat": homes[:, 0], "lon": (homes[:, 1] + 180) % 360 - 180})

result = vqtools.segment(table, geo="lat,lon", k=4, min_size=200)
for store in result.profiles:
    print(f"{store.name}: {store.size:,} customers, 90% within {store.place['p90_km']:.0f} km")
