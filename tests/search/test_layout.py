import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree

from foldlex import read_labels
from foldlex.search import layout


@pytest.mark.parametrize("max_whole", [10, 1000])
def test_a_structure_lies_beside_its_family(library, example_folder, max_whole, monkeypatch):
    monkeypatch.setattr(layout, "MAX_WHOLE", max_whole)
    labels = read_labels(example_folder / "labels.tsv")
    family = pd.Series(labels.levels["family"], labels.ids).dropna()
    family = family[family.duplicated(keep=False)]
    points = layout.lay_out_structures(library).set_index("id").loc[family.index, ["x", "y"]]
    _, nearest = KDTree(points).query(points, 2)
    assert np.mean(family.to_numpy()[nearest[:, 1]] == family.to_numpy()) > 0.85
