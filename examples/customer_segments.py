"""Groups generated customers, tests the groups on churn, and labels new customers by them."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa

import vqtools

rng = np.random.default_rng(0)


def customers(count):
    """Amounts in the thousands beside visits under twenty: unscaled, visits would not count."""
    kind = rng.choice(3, count, p=[0.55, 0.3, 0.15])
    months = rng.exponential(np.array([10, 40, 25])[kind])
    return pa.table(
        {
            "customer_id": np.arange(count),
            "spending": rng.lognormal(np.log([600, 900, 9000])[kind], 0.25).round(2),
            "visits": rng.normal(np.array([3, 16, 5])[kind], 1.2).clip(1).round(),
            "months": months.clip(max=24).round(1),
            "left": months < 24,
        }
    )


result = vqtools.segment(customers(5000), log="spending", validate="months,left")
print(f"{result.k} groups, because {result.reason}")
for profile, curve in zip(result.profiles, result.validation[0]["curves"], strict=True):
    stay = f"half leave by month {curve['median']:g}" if curve["median"] else "most stay"
    print(f"{profile.share:4.0%} {profile.name}: {stay}")
for finding in result.findings:
    print(finding.message, finding.remedy)

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "groups.json"
    result.model.save(path)
    print("New customers by group:", vqtools.load_model(path).assign(customers(200)).sizes)
