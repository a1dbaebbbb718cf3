import subprocess
import sys
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from bayesmeta.errors import InputError
from bayesmeta.trees import build_tree, read_equations

BODY = "old hit d\nold miss (1-d)*(1-g)\nnew fa g\nold hit (1-d)*g\nnew cr 1-g\n"


def assert_one_high_threshold(tree):
    assert tree.parameters == ("d", "g")
    assert_allclose(tree.probabilities([0.6, 0.3]), [0.72, 0.28, 0.3, 0.7])


def binary(expression):
    return build_tree(f"T yes {expression}\nT no 1-({expression})\nU yes z\nU no 1-z")


@pytest.mark.parametrize(
    "first",
    ["5\n", "A model of recognition\n", "Title\n", "My first model\n", "Experiment number 1\n", "Bob's (2001) tree!\n",
     "# comment\n", "\n", "Tree Category Equation\n", ""],
)  # fmt: skip
def test_first_line_is_skipped_unless_it_is_a_branch(first):
    tree = build_tree(first + BODY)
    assert_one_high_threshold(tree)
    assert tree.categories == (("old", "hit"), ("old", "miss"), ("new", "fa"), ("new", "cr"))
    assert (tree.trees, tree.notes, tree.positional) == (("old", "new"), (), False)


@pytest.mark.parametrize("title", ["old new recognition", "old and new items"])
def test_title_may_start_with_a_trees_name(title):
    tree = build_tree(f"{title}\n{BODY}")
    assert_one_high_threshold(tree)
    assert "Line 1" in tree.notes[0]


@pytest.mark.parametrize("count", [0, 2, 4, 9])
def test_wrong_count_is_a_note(count):
    tree = build_tree(f"{count}\n{BODY}")
    assert_one_high_threshold(tree)
    assert f"counts {count} branches, but the file has 5" in tree.notes[0]


def test_prose_after_the_counted_branches_is_a_note():
    tree = build_tree(f"5\n{BODY}\nWritten by Ann\nWritten for fun\nold items first\nd: detection (old items)\nEnd")
    assert_one_high_threshold(tree)
    assert tree.notes == ("Text after the counted branches was skipped, on line 8, 9, 10, 11, 12.",)


def test_a_mistyped_branch_past_the_count_is_not_prose():
    with pytest.raises(InputError, match="Line 5"):
        build_tree("2\nA x a\nA y 1-a\nB x 1-b\nB y b'")


def test_comments_blanks_crlf_bom_and_spaces(tmp_path):
    text = (
        "\ufeffold\thit  d + ( 1 - d ) * g # both ways\r\n\r\n# é\r\nold miss (1-d)*(1-g)\r\nnew fa g\r\nnew cr 1 - g"
    )
    (tmp_path / "m.eqn").write_bytes(text.encode())
    assert_one_high_threshold(build_tree(text))
    assert_one_high_threshold(build_tree(read_equations(tmp_path / "m.eqn")))


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (".5", 0.5), ("(1-.25)", 0.75), ("1/4", 0.25), ("2*u*(1-u)", 0.42), ("u^2", 0.09), ("u**2", 0.09),
        ("d+(1-d)*g", 0.68), ("1-d", 0.4), ("-d+1", 0.4), ("1-d*g", 0.88), ("d+g-d*g", 0.68), ("(1-d)/2", 0.2),
        ("1-3*u*(1-u)", 0.37), ("(1-d*g)^3", 0.88**3), ("1-(1-(1-d*g)*u)*g", 0.8528), ("25e-2*d^0", 0.25),
    ],
)  # fmt: skip
def test_expressions_have_their_value_and_positive_branches(expression, expected):
    tree = binary(expression)
    theta = [{"d": 0.6, "g": 0.2, "u": 0.3, "z": 0.5}[name] for name in tree.parameters]
    assert_allclose(tree.probabilities(theta)[:2], [expected, 1 - expected])
    assert (tree.branches.coefficient > 0).all()


def test_negative_coefficients_stay_where_unavoidable():
    tree = binary("(1-2*u)^2")
    assert (tree.branches.coefficient < 0).any()
    assert_allclose(tree.probabilities([0.3, 0.5])[:2], [0.16, 0.84])


def test_a_negative_probability_is_refused():
    text = "T x a\nT y b\nT z 1-a-b"
    with pytest.raises(InputError, match=r"'z' of tree 'T' \(line 3\) can have a negative"):
        build_tree(text)
    assert (build_tree(text, ["a<.5", "b<.5"]).branches.coefficient > 0).all()


def test_like_branches_merge_and_zero_branches_go():
    tree = build_tree("T never 0\nT a u*u\nT b u*(1-u)\nT b (1-u)*u\nT c (1-u)^2\nT none 0*u")
    assert tree.branches.category.tolist() == [1, 2, 3]
    assert tree.branches.coefficient.tolist() == [1, 2, 1]
    assert (tree.branches.success.T.tolist(), tree.branches.failure.T.tolist()) == ([[2, 1, 0]], [[0, 1, 2]])
    assert_allclose(tree.probabilities(np.full((2, 3, 1), 0.5)), np.tile([0, 0.25, 0.5, 0.25, 0], (2, 3, 1)))


@pytest.mark.parametrize(
    "bad", ["(1-d)g", "d'", "d g", "2d", "(d", "d)", "d*", "d/g", "d/0", "d^g", "d^.5", "d^-1", ""]
)
@pytest.mark.parametrize("first", ["", "5\n"])
def test_syntax_errors_name_the_line(bad, first):
    with pytest.raises(InputError, match=f"^Line {4 + bool(first)}"):
        build_tree(first + BODY.replace("hit (1-d)*g", f"hit {bad}"))


def test_a_mistyped_first_branch_is_not_a_title():
    with pytest.raises(InputError, match=r"^Line 1"):
        build_tree(BODY.replace("hit d\n", "hit d'\n"))


def test_labels_are_text_and_names_keep_their_case():
    tree = build_tree("1 10 D1*d1\n1 c10 D1*(1-d1)\n1 NA 1-D1\nT T d1\nT 10 1-d1")
    assert tree.categories == (("1", "10"), ("1", "c10"), ("1", "NA"), ("T", "T"), ("T", "10"))
    assert tree.parameters == ("D1", "d1")
    assert_allclose(tree.probabilities([0.5, 0.2]), [0.1, 0.4, 0.5, 0.2, 0.8])


def test_labels_may_end_in_signs():
    assert build_tree("C+ R+ d\nC+ R- 1-d").categories == (("C+", "R+"), ("C+", "R-"))


@pytest.mark.parametrize("wrong", ["1-d", "g", "1-g-g^40/2", ".999*(1-g)"])
def test_a_tree_must_sum_to_one(wrong):
    with pytest.raises(InputError, match="Tree 'new' does not sum to one"):
        build_tree(BODY.replace("cr 1-g", f"cr {wrong}"))


def test_easy_format():
    tree = build_tree("# old\nd + (1 - d) * g\n# misses\n(1-d)*(1-g)\n \n\ng # false alarms\n1 - g\n")
    assert_one_high_threshold(tree)
    assert tree.positional
    assert tree.categories == (("1", "1"), ("1", "2"), ("2", "3"), ("2", "4"))
    with pytest.raises(InputError, match=r"^Line 2"):
        build_tree("d + (1-d)*g\n(1-d) (1-g)\n\ng\n1-g")


@pytest.mark.parametrize("text", ["", "# nothing\n", "T a .5\nT b .5"])
def test_a_model_needs_branches_and_a_parameter(text):
    with pytest.raises(InputError, match="The model has no"):
        build_tree(text)


@pytest.mark.parametrize("code", ["__import__('pathlib').Path('{}').touch()", "open('{}','w')", "system('touch {}')"])
def test_code_is_a_parse_error(code, tmp_path):
    code = code.format(tmp_path / "ran")
    for text, restrictions in [(f"{BODY}new cr {code}", []), (f"d\n{code}\n1-d", []), (BODY, [f"d={code}"])]:
        with pytest.raises(InputError):
            build_tree(text, restrictions)
    assert not (tmp_path / "ran").exists()


PAST_A_LIMIT = {
    "size": "d*" * 600_000 + "d",
    "lines": "d\nT a d" * 11_000,
    "nesting": "(" * 5000 + "d" + ")" * 5000,
    "power": "d^999999999999",
    "factors": "(d^100)^100",
    "coefficient": "((.7^100)^100)^100",
    "digits": "1" * 5000,
    "parameters": "+".join(f"p{i}" for i in range(600)),
    "branches": "*".join(f"(a{i}+b{i})" for i in range(40)),
}


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_limits_refuse_at_once(limit):
    start = time.process_time()
    with pytest.raises(InputError, match="limit"):
        build_tree(f"T b 1-d\nT a {PAST_A_LIMIT[limit]}")
    assert time.process_time() - start < 1


names = st.sampled_from(["a", "b", "D1", "d1"]).map(lambda name: (name, lambda at: at[name]))
numbers = st.sampled_from([(".25", lambda at: 0.25), ("(1/3)", lambda at: 1 / 3), ("1", lambda at: 1)])
FORMS = [
    ("(1 - {0})", lambda x, y: 1 - x),
    ("({0}*{1})", lambda x, y: x * y),
    ("({0} + {1} - {0}*{1})", lambda x, y: x + y - x * y),
    ("(({0}+{1})/2)", lambda x, y: (x + y) / 2),
    ("({0}^2)", lambda x, y: x**2),
]


def combine(form, x, y):
    return form[0].format(x[0], y[0]), lambda at: form[1](x[1](at), y[1](at))


expressions = st.recursive(names | numbers, lambda e: st.builds(combine, st.sampled_from(FORMS), e, e), max_leaves=5)


@given(expressions, st.lists(st.floats(0, 1), min_size=5, max_size=5))
def test_any_probability_expression_keeps_its_value(expression, values):
    text, function = expression
    at = dict(zip(["a", "b", "D1", "d1", "z"], values, strict=True))
    tree = binary(text)
    found = tree.probabilities([at[name] for name in tree.parameters])
    assert_allclose(found[:2], [function(at), 1 - function(at)], atol=1e-12)
    assert (tree.branches.coefficient > 0).all()


@given(st.permutations(BODY.splitlines()), st.sampled_from(["\n", "\r\n", " # note\n\n"]), st.sampled_from(["", "5\n"]))
def test_line_order_and_layout_do_not_matter(lines, ending, first):
    tree = build_tree(first + ending.join(lines))
    found = tree.probabilities([{"d": 0.6, "g": 0.3}[name] for name in tree.parameters])
    by_label = {label: p for (_, label), p in zip(tree.categories, found, strict=True)}
    assert by_label == pytest.approx({"hit": 0.72, "miss": 0.28, "fa": 0.3, "cr": 0.7})


@given(st.integers(0, len(BODY)), st.text("dg01.e+-*/^()#'=<, \n\t²٣\0", max_size=6) | st.text(max_size=6))
def test_any_edit_gives_distributions_or_an_input_error(at, insert):
    for text, restrictions in [(BODY[:at] + insert + BODY[at:], []), (insert, []), (BODY, [f"d{insert}"])]:
        try:
            tree = build_tree(text, restrictions)
        except InputError:
            continue
        assert_allclose(tree.probabilities(np.full(len(tree.parameters), 0.4)).sum(), len(tree.trees), atol=1e-5)


def test_import_is_light():
    code = "import sys, bayesmeta.trees; assert not {'numba', 'pandas', 'scipy', 'sympy', 'pymc'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
