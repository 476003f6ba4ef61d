from fnmatch import fnmatchcase

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from foldlex.sequences.alphabet.layout import lay_out
from foldlex.sequences.alphabet.patterns import BitText
from foldlex.sequences.alphabet.tree import find_leaves, grow_tree


@settings(max_examples=200)
@given(st.lists(st.text("01x", max_size=40), max_size=6), st.text("01?*", max_size=6))
def test_matching_and_counting_agree_with_shell_patterns(texts, pattern):
    bits = BitText(texts)
    assert bits.matches(pattern).tolist() == [fnmatchcase(text, pattern) for text in texts]
    counted = bits.count(bits.advance(bits.starts, pattern), "1")
    assert counted == sum(fnmatchcase(text, f"{pattern}1*") for text in texts)


def tree_for(rule, anchor, length):
    random = np.random.default_rng(0)
    texts = ["".join(random.choice(list("012"), length)) for _ in range(600)]
    positive = np.array([rule(text) for text in texts])
    (layout,) = lay_out(texts, positive, anchor)
    tree = grow_tree(texts, layout, 3, depth=3)
    assert (find_leaves(tree, texts)[1] > 0.5).tolist() == positive.tolist()
    return {
        path: node[2:] if node.within else node.pattern
        for path, node in tree.items()
        if node.pattern
    }


def test_a_planted_pattern_of_two_pieces_is_found():
    assert tree_for(lambda t: fnmatchcase(t, "*01*220*"), "none", 20) == {"": "*01*220*"}


def test_a_long_run_is_found_although_short_ones_match_everything():
    assert tree_for(lambda t: "000000" in t, "none", 400) == {"": "*000000*"}


def test_anchored_patterns_are_found_from_either_end():
    assert tree_for(lambda t: t[4:6] == "21", "start", 12) == {"": "????21*"}
    assert tree_for(lambda t: t[-4:-2] == "21", "end", 12) == {"": "*21??"}


def test_a_question_can_keep_to_the_anchored_end_of_long_sequences():
    assert tree_for(lambda t: "0012" in t[:20], "start", 200) == {"": ("*0012*", 20)}
    assert tree_for(lambda t: "0012" in t[-50:], "end", 200) == {"": ("*0012*", -50)}


def test_two_conditions_take_two_questions():
    tree = tree_for(lambda t: t.count("0") >= 7 and "111" not in t, "none", 20)
    assert sorted(tree.values()) == ["*0*0*0*0*0*0*0*", "*111*"]
