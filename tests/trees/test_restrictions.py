from itertools import combinations, permutations
from math import pi, sqrt
from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from bayesmeta.errors import InputError
from bayesmeta.trees import build_tree, read_restrictions


def coins(*restrictions, names="abcde"):
    """One binary tree per parameter, so that every other category's probability is a parameter."""
    return build_tree("".join(f"{n} yes {n}\n{n} no 1-{n}\n" for n in names), restrictions)


def originals(tree, theta):
    return dict(zip(tree.trees, np.moveaxis(tree.probabilities(theta)[..., ::2], -1, 0), strict=True))


def holds(restrictions, values):
    pairs = [[values[x] if x in values else float(x) for x in item.split("<")] for item in restrictions.split()]
    return np.all([low < high for low, high in pairs], axis=0)


@pytest.mark.parametrize("restrictions", [["a=b=c"], ["c = b", "b = a"], ["b=c", "a=b"], ["c==a; c=b"]])
def test_ties_are_transitive(restrictions):
    tree = coins(*restrictions)
    assert (tree.parameters, tree.aliases) == (("a", "d", "e"), {"b": "a", "c": "a"})
    assert_allclose(tree.probabilities([0.1, 0.2, 0.3])[::2], [0.1, 0.1, 0.1, 0.2, 0.3])


def test_a_tie_takes_the_first_name_in_natural_order():
    assert coins("d10=d2", "x=X", names=["d10", "d2", "x", "X"]).parameters == ("d2", "X")


@pytest.mark.parametrize(("text", "value"), [("a=.5", 0.5), (".5=a", 0.5), ("a=1/3", 1 / 3), ("a=0", 0), ("a=1", 1)])
def test_constants(text, value):
    tree = coins("b=a", text, names="abc")
    assert (tree.parameters, tree.constants, tree.aliases) == (("c",), {"a": value, "b": value}, {})
    assert_allclose(tree.probabilities([0.2]), [value, 1 - value, value, 1 - value, 0.2, 0.8])
    assert (tree.branches.coefficient > 0).all()


def test_shared_values_are_not_tied_to_each_other():
    tree = coins("a=FE", "c=FE", "b=c", "d=FE", "d=.5")
    assert (tree.parameters, tree.shared) == (("a", "b", "e"), ("a", "b"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a=A", "no parameter 'A'. It has a, b, c, d, e"), ("a=1.5", r"outside \[0, 1\]"), ("a>-.1", "outside"),
        ("a=.5; b=.4; a=b", "contradiction"), ("a<b; b<c; c<a", "contradiction"), ("a<b; a=b", "contradiction"),
        ("a<.3; a>.6", "contradiction"), ("a=.6; a<.5", "contradiction"), ("a<0", "contradiction"),
        ("a>.6; a<b; b=.5", "contradiction"), ("a", "does not restrict"), ("a=", "does not restrict"),
        ("a=0,5", "does not restrict"), ("a=1-b", "neither"), ("a<FE", "FE must"), ("a=FE=b", "FE must"),
        ("a<c; a<d; b<c; b<d", "on a, b, c, d cannot be expressed exactly"), ("a<c; b<c; a=FE; b=FE", "shared"),
    ],
)  # fmt: skip
def test_bad_restrictions(text, message):
    with pytest.raises(InputError, match=message):
        coins(text)


def test_string_list_and_file_agree(tmp_path):
    path = tmp_path / "restrictions.txt"
    path.write_bytes(b"\xef\xbb\xbf# ties\r\na=b # first\r\n\r\nc<.5")
    for source in ["a=b, c<.5", "a=b\nc<.5", ["a=b", "c<.5"], path, str(path), [str(path)]]:
        assert read_restrictions(source) == ("a=b", "c<.5")
    assert read_restrictions("") == read_restrictions([]) == ()
    with pytest.raises(InputError, match="Cannot read"):
        read_restrictions(str(tmp_path / "absent.txt"))


@pytest.mark.parametrize("text", ["a<b<c", "c>b>a", "b>a; b<=c; a<c"])
def test_a_chain_is_stick_breaking(text):
    tree = coins(text, names="abc")
    assert tree.parameters == ("a_below_b", "b_below_c", "c")
    assert tree.derived([0.5, 0.4, 0.9]) == pytest.approx({"a": 0.18, "b": 0.36})
    assert_allclose(tree.probabilities([0.5, 0.4, 0.9]), [0.18, 0.82, 0.36, 0.64, 0.9, 0.1])
    # The probit of a Beta(k, 1) variable is the largest of k standard normals.
    assert set(tree.priors) == {"b_below_c", "c"}
    assert_allclose(tree.priors["b_below_c"], [1 / sqrt(pi), sqrt(1 - 1 / pi)])
    assert_allclose(tree.priors["c"], [1.5 / sqrt(pi), sqrt(1 + sqrt(3) / (2 * pi) - 2.25 / pi)])
    assert "a = b * a_below_b" in tree.notes[0]
    assert "c N(0.846, 0.748²) for Beta(3, 1)" in tree.notes[0]


@pytest.mark.parametrize(
    ("text", "name", "value"),
    [("a<.5", "a_below_0.5", 0.2), ("a>.5", "a_above_0.5", 0.7), (".2<a<.7", "a_between_0.2_0.7", 0.4)],
)
def test_constant_bounds(text, name, value):
    tree = coins(text, names="a")
    assert (tree.parameters, tree.priors) == ((name,), {})
    assert_allclose(tree.probabilities([0.4]), [value, 1 - value])


def test_a_long_chain():
    names = [f"p{i}" for i in range(1, 31)]
    assert "for Beta(30, 1)" in coins("<".join(names), names=names).notes[0]


def test_orders_mix_with_equalities_in_any_order():
    for restrictions in permutations(["a<b=c", "d>c", "e=.8", "d<e"]):
        tree = coins(*restrictions)
        assert tree.parameters == ("a_below_b", "b_below_d", "d_below_0.8")
        assert_allclose(tree.probabilities([0.5, 0.5, 0.5])[::2], [0.1, 0.2, 0.2, 0.4, 0.8])


def test_a_shared_value_is_built_from_shared_values_alone():
    tree = coins("a<b", "a=FE", names="ab")
    assert (tree.parameters, tree.shared) == (("a", "b_above_a"), ("a",))


def test_a_new_name_never_takes_an_existing_one():
    assert len(set(coins("a<b", names=["a", "b", "a_below_b"]).parameters)) == 3


@pytest.mark.parametrize(
    ("restrictions", "independent"),
    [
        ("a<c b<c", True), ("a<b a<c", True), ("a<b b<c a<d", True), ("a<b a<c b<d c<d", True),
        ("a<c b<c c<d c<e", True), (".2<a a<b b<.9", True), ("a<.5 .5<b a<b", True),
        ("a<c b<c b<d", False), ("a<b a<.4", False),
    ],
)  # fmt: skip
def test_shares_cover_the_region_with_the_moments_of_the_uniform(restrictions, independent):
    tree = coins(*restrictions.split())
    draws = np.random.default_rng(1).random((5, 100_000))
    draws = draws[:, holds(restrictions, dict(zip("abcde", draws, strict=True)))][:, :4000]
    values = dict(zip("abcde", draws, strict=True))
    shares = dict(values)
    for name, placed in tree.ordered.items():
        low, high = (values[x] if x in values else float(x) for x in (placed.low, placed.high))
        shares[placed.free] = (values[name] - low) / (high - low)
    theta = np.stack([shares[name] for name in tree.parameters], -1)
    assert_allclose(tree.probabilities(theta)[:, ::2], draws.T)
    probits = np.vectorize(NormalDist().inv_cdf)(theta)
    priors = [tree.priors.get(name, (0, 1)) for name in tree.parameters]
    assert_allclose(np.stack([probits.mean(0), probits.std(0)], -1), priors, atol=0.06)
    assert ("mixture" not in tree.notes[0]) == independent


@given(st.sets(st.sampled_from(list(combinations(["a", ".3", "c", "b", "e", ".8", "d"], 2))), min_size=1, max_size=6))
def test_any_accepted_order_holds_with_positive_branches(pairs):
    restrictions = " ".join(f"{low}<{high}" for low, high in sorted(pairs - {(".3", ".8")} | {("a", "d")}))
    try:
        tree = coins(*restrictions.split())
    except InputError as error:
        assert "cannot be expressed exactly" in str(error)
        return
    theta = np.random.default_rng(0).random((200, 5))
    values = originals(tree, theta)
    assert holds(restrictions, values).all()
    assert (tree.branches.coefficient > 0).all()
    for name, value in tree.derived(theta).items():
        assert_allclose(value, values[name])
