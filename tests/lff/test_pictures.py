import numpy as np

from foldlex.io.pictures import save_picture
from foldlex.lff.mapping import map_structures
from foldlex.lff.pictures import draw_map, draw_patterns
from foldlex.structures.labels import Labels


def test_labels_stay_text_and_every_structure_is_drawn(example_profiles, tmp_path):
    names = [r"$\bad{$", "_hidden", "<b>"]
    labels = Labels.from_mapping(dict(zip(example_profiles.ids, names, strict=False)))
    figure = draw_map(map_structures(example_profiles), labels=labels)
    save_picture(figure, tmp_path / "map.png")
    shown = {text.get_text().lstrip("\u200b") for text in figure.legends[0].get_texts()}
    assert shown == {*names, "other or unlabelled"}
    dots = sum(len(group.get_offsets()) for group in figure.axes[0].collections)
    assert dots == len(example_profiles)


def test_the_gallery_shows_each_medoid(example_profiles):
    panel = draw_patterns(example_profiles.codebook).axes[0]
    digits = sum(len(copies.get_offsets()) for copies in panel.collections)
    assert digits == len("".join(map(str, range(1, 201))))
    mosaic = panel.images[0].get_array()
    values = example_profiles.codebook.medoids.values
    assert np.array_equal(np.sort(mosaic.compressed()), np.sort(values.ravel()))
