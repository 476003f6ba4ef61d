import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from foldlex.sequences.alphabet.indexing import RIDGE, groups, local_search
from foldlex.sequences.alphabet.layout import lay_out


def test_finds_a_planted_alphabet(draw):
    sequences = draw(300, 20, "AFILMV", 3) + draw(300, 20)
    (layout,) = lay_out(sequences, np.arange(600) < 300, "start")
    assert "AFILMV" in groups(local_search(layout, 2))


def test_no_single_change_helps_afterwards(draw):
    sequences = draw(150, 20, "ILV", 2) + draw(150, 20, "DEKS", 1.5)
    (layout,) = lay_out(sequences, np.arange(300) < 150, "none")

    def loss(indexing):
        shares = layout.composition @ np.eye(3)[indexing]
        model = LogisticRegression(C=1 / RIDGE, fit_intercept=False).fit(shares, layout.positive)
        penalty = RIDGE / 2 * (model.coef_**2).sum() / 300
        return log_loss(layout.positive, model.predict_proba(shares)) + penalty

    start = np.arange(20) % 3
    found = local_search(layout, 3, start=start)
    changes = [np.where(np.arange(20) == at, to, found) for at in range(20) for to in range(3)]
    assert set(found) == {0, 1, 2}
    assert loss(found) < loss(start) - 0.05
    assert loss(found) < min(loss(change) for change in changes if len(set(change)) == 3) + 1e-3
