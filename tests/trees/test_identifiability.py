import pytest

from bayesmeta.errors import InputError
from bayesmeta.trees import build_tree, check_identifiable, read_equations

TWO_HIGH = build_tree(read_equations("2ht"))
ONE_HIGH = build_tree(read_equations("1ht"))


def test_too_many_parameters_are_named():
    with pytest.raises(InputError, match=r"only 2 of its 3 parameters. Do, g, Dn trade off \(1 too many\)"):
        check_identifiable(TWO_HIGH)


def test_only_the_culprits_are_named_each_in_its_group():
    tree = build_tree("a*b\n1-a*b\n\nc\n1-c\n\nd*e\n1-d*e\n\nc*(f+(1-f))\n1-c")
    with pytest.raises(InputError, match=r"\. a, b trade off \(1 too many\); d, e trade off \(1 too many\); f has no"):
        check_identifiable(tree)


def test_a_constant_can_leave_a_parameter_without_effect():
    with pytest.raises(InputError, match="r has no effect"):
        check_identifiable(build_tree(read_equations("pair_clustering"), ["c=0"]))


def test_a_within_factor_can_identify_a_model():
    check_identifiable(TWO_HIGH, [[0, 1, 3], [0, 2, 3]], ["Do", "g[x]", "g[y]", "Dn"])
    with pytest.raises(InputError, match=r"Do\[x\], Do\[y\], g, Dn trade off.*between conditions"):
        check_identifiable(TWO_HIGH, [[0, 2, 3], [1, 2, 3]], ["Do[x]", "Do[y]", "g", "Dn"])


def test_a_fixed_value_is_not_estimated():
    check_identifiable(TWO_HIGH, [[0, 1, -1]], ["Do", "g"])


def test_trees_without_data_tell_nothing():
    observed = [[True, True], [True, False]]
    check_identifiable(ONE_HIGH, [[0, 2], [1, 2]], ["Do[x]", "Do[y]", "g"], observed)
    with pytest.raises(InputError, match=r"\. Do\[y\], g\[y\] trade off"):
        check_identifiable(ONE_HIGH, [[0, 2], [1, 3]], ["Do[x]", "Do[y]", "g[x]", "g[y]"], observed)


def test_rare_categories_still_identify():
    reached = ["*".join(["1", *(f"p{j}" for j in range(i))]) for i in range(61)]
    check_identifiable(build_tree("\n".join([*(f"{reached[i]}*(1-p{i})" for i in range(60)), reached[60]])))
