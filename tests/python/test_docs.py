import re
from pathlib import Path

import hingefit
import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [page for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")] if EXAMPLE.search(page.read_text())]


@pytest.mark.filterwarnings("ignore::hingefit.DataWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    houses = pd.DataFrame(
        {"area": random.uniform(30, 200, 120), "town": random.choice(["north", "south"], 120)}
    )
    houses.assign(price=houses["area"] * 3 + random.normal(0, 9, 120)).to_csv("houses.csv", index=False)
    hingefit.Regressor(preset="plain").fit(houses[["area"]], houses["area"]).save("model.safetensors")
    names = {}
    for example in EXAMPLE.findall(page.read_text()):
        exec(example, names)
