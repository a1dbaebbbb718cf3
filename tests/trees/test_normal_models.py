"""What a model file with pnorm implies of its parameters."""

import numpy as np
import pytest
from scipy.special import ndtr

from bayesmeta.errors import InputError
from bayesmeta.trees import build_tree

YES_NO = "1-pnorm((c-mu)/s)\npnorm((c-mu)/s)\n\n1-pnorm(c)\npnorm(c)\n"
THREE = "pnorm({0})\npnorm({1}) - pnorm({0})\n1 - pnorm({1})\n"


@pytest.mark.parametrize(
    ("text", "restrict", "links"),
    [
        (YES_NO, [], {"c": "identity", "mu": "identity", "s": "log"}),
        (YES_NO, ["s=1", "c=-1.5", "mu>0"], {"mu": "softplus"}),
        (YES_NO, ["s>1", "c<mu"], {"c": "identity", "mu_above_c": "softplus", "s_above_1": "softplus"}),
        (THREE.format("a", "b"), [], {"a": "identity", "b_above_a": "softplus"}),
        (THREE.format("a", "b"), ["b=2"], {"a_below_2": "softplus"}),
        (THREE.format("a", "step + a"), [], {"a": "identity", "step": "softplus"}),
        (THREE.format("-a", "a"), [], {"a": "softplus"}),
        (THREE.format("a/sqrt(1 + s^2)", "b/sqrt(1 + s^2)"), ["a=0"], {"s": "log", "b": "softplus"}),
    ],
)
def test_ranges_follow_from_the_file(text, restrict, links):
    assert build_tree(text, restrict).links == links


def test_an_eqn_file_with_ordered_probabilities():
    tree = build_tree("T y a*pnorm(d)\nT n 1-a*pnorm(d)\nU y b\nU n 1-b\n", ["a<b"])
    assert tree.parameters == ("a", "d", "b_above_a") and tree.ties["b_above_a"] == (-1,)
    np.testing.assert_allclose(tree.probabilities([0.4, 1, 0.5])[::2], [0.4 * ndtr(1), 0.7])


@pytest.mark.parametrize(
    ("text", "restrict", "message"),
    [
        (YES_NO.replace("1-pnorm(c)", "1-pnorm(mu)"), [], "does not sum to one"),
        (THREE.format("a", "a*b"), [], "can have a negative"),
        (THREE.format("a", "b"), ["b<a"], "contradiction"),
        (YES_NO.replace("pnorm(c)", "pnorm(c, 0, 1, 2, 3)"), [], r"Line 4.*Write pnorm\(q, mean, sd"),
        (YES_NO.replace("pnorm(c)", "system(c)"), [], "Line 4"),
        ("r*pnorm(d)\n1-r*pnorm(d)", ["r=2"], "r is a probability"),
    ],
)
def test_what_is_refused(text, restrict, message):
    with pytest.raises(InputError, match=message):
        build_tree(text, restrict)
