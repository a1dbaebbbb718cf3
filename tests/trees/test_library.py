import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayesmeta.errors import InputError
from bayesmeta.trees import build_tree, check_identifiable, files, library, read_equations


def source_monitoring(D1, d1, a, b):
    guess, miss = (1 - D1) * b, (1 - D1) * (1 - b)
    e, u = (D1 * (1 - d1) + guess) * a, (D1 * (1 - d1) + guess) * (1 - a)
    return [D1 * d1 + e, u, miss, e, D1 * d1 + u, miss, guess * a, guess * (1 - a), D1 + miss]


def ratings(Do, Dn, g, dn_high, dn_mid, go_high, go_mid, gn_high, gn_mid):
    def levels(high, mid):
        return np.array([high, (1 - high) * mid, (1 - high) * (1 - mid)])

    guess = np.r_[(1 - g) * levels(gn_high, gn_mid), g * levels(go_high, go_mid)[::-1]]
    sure_new = np.r_[levels(dn_high, dn_mid), 0, 0, 0]
    return np.r_[Do * sure_new[::-1] + (1 - Do) * guess, Dn * sure_new + (1 - Dn) * guess]


def critical_test(theta_12, theta_23, delta_12, delta_23):
    items = [(theta_12, theta_23), (theta_12 * delta_12, theta_23 * delta_23)]
    return [p for t12, t23 in items for p in (t12 * t23, (1 - t12) * t23, 1 - t23)]


def pair_clustering(c, r, u, a):
    return [c * r, (1 - c) * u**2, 2 * (1 - c) * u * (1 - u), c * (1 - r) + (1 - c) * (1 - u) ** 2, a, 1 - a]


CASES = {
    "1ht": ([], lambda Do, g: [Do + (1 - Do) * g, (1 - Do) * (1 - g), g, 1 - g]),
    "2ht": (["Do=Dn"], lambda Dn, g: [Dn + (1 - Dn) * g, (1 - Dn) * (1 - g), (1 - Dn) * g, 1 - (1 - Dn) * g]),
    "2ht_ratings": (["do_high=dn_high", "do_mid=dn_mid"], ratings),
    "2htsm": (["D1=D2=D3", "d1=d2", "a=g"], source_monitoring),
    "critical_test": ([], critical_test),
    "pair_clustering": ([], pair_clustering),
    "process_dissociation": ([], lambda R, A: [R + (1 - R) * A, (1 - R) * (1 - A), (1 - R) * A, 1 - (1 - R) * A]),
}


@pytest.mark.parametrize("name", CASES)
def test_library_trees_match_their_equations(name):
    restrictions, equations = CASES[name]
    tree = build_tree(read_equations(name), restrictions)
    theta = np.random.default_rng(0).random(len(tree.parameters))
    assert_allclose(tree.probabilities(theta), equations(**dict(zip(tree.parameters, theta, strict=True))))
    assert (tree.branches.coefficient > 0).all()
    assert tree.notes == ()
    check_identifiable(tree)


def test_source_monitoring_names():
    tree = build_tree(read_equations("2htsm"), ["g=a", "D3=D2", "d2=d1", "D2=D1"])
    assert tree.parameters == ("D1", "d1", "a", "b")
    assert " ".join(label for _, label in tree.categories) == "EE EU EN UE UU UN NE NU NN"


def test_a_name_a_path_and_text_agree(tmp_path):
    text = read_equations("1ht")
    (tmp_path / "mine.eqn").write_text(text)
    assert read_equations(text) == read_equations(tmp_path / "mine.eqn") == read_equations(f"{tmp_path}/mine.eqn")
    with pytest.raises(InputError, match=r"'3ht'.*library name: 1ht, 2ht, "):
        read_equations("3ht")


def test_a_huge_file_is_refused(tmp_path):
    (tmp_path / "huge.eqn").write_text("#" * 1_000_001)
    with pytest.raises(InputError, match="limit is 1,000,000"):
        read_equations(tmp_path / "huge.eqn")


def test_the_library_is_found_in_a_checkout_and_in_the_wheels_layout(tmp_path, monkeypatch):
    assert set(CASES) <= set(library())
    text = read_equations("2ht")
    package = tmp_path / "bayesmeta" / "trees"
    shutil.copytree(Path(__file__).parents[2] / "models", package / "models")
    monkeypatch.setattr(files, "__file__", str(package / "files.py"))
    assert read_equations("2ht") == text
