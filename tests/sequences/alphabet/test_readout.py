import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from foldlex.sequences.alphabet.layout import lay_out
from foldlex.sequences.alphabet.readout import prior_covariance, read_out


@pytest.mark.parametrize(("anchor", "times"), [("start", 2), ("end", 30), ("none", 3)])
def test_agrees_with_scikit_learn_for_every_indexing(draw, anchor, times):
    sequences = draw(80, (8, 14), "ILV", times) + draw(200, (8, 14))
    (layout,) = lay_out(sequences, np.arange(280) < 80, anchor)
    indexings = np.array([np.arange(20) % 2, np.arange(20) // 4, np.arange(20)])
    root = np.linalg.cholesky(prior_covariance(layout.window.shape[1])).T
    for indexing, found in zip(indexings, read_out(layout, layout, indexings).T, strict=True):
        features = (root @ layout.shares() @ np.eye(20)[indexing]).reshape(280, -1)
        features -= np.average(features, axis=0, weights=layout.balanced_weights())
        reference = LogisticRegression(class_weight="balanced", fit_intercept=False, tol=1e-8)
        features = np.column_stack([features, np.ones(280)])
        expected = reference.fit(features, layout.positive).decision_function(features)
        np.testing.assert_allclose(found, expected, atol=0.08)
