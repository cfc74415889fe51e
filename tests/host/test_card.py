import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from registry.host import check_script_card, is_script_card
from registry.host.card import read_card
from registry.host.results import ScriptError

CARD = """\
name: csv_analyzer
version: 1.10
description: 分析一列数字，给出：总和、“均值”。
entrypoint: ["python", "agents/echo.py"]
inputs:
  input_file:
    type: file
    required: true
  rows: {type: integer, default: 3}
outputs:
  type: object
requires:
  - python>=3.9
tags: [csv, 统计]
"""


@pytest.fixture
def save(project):
    project.card()
    return lambda content: project.write("cards/a.card.yaml", content)


def test_an_unquoted_version_keeps_its_zero(save):
    assert read_card(save(CARD)).version == "1.10"


def test_a_clean_card_has_no_problem_and_tells_its_inputs(save):
    report = check_script_card(save(CARD))

    assert (report.valid, report.dialect, report.problems) == (True, "script", [])
    (skill,) = report.card["skills"]
    assert (skill["id"], skill["tags"]) == ("csv_analyzer", ["csv", "统计"])
    assert "input_file (uploaded file, required)" in skill["description"]
    schema = report.card["capabilities"]["extensions"][0]["params"]
    assert (schema["required"], schema["properties"]["rows"]) == (["input_file"], {"type": "integer", "default": 3})


@pytest.mark.parametrize(
    "content",
    [
        CARD.encode("utf-8-sig"),
        CARD.encode("utf-16"),
        CARD.replace("\n", "\r\n").encode(),
        CARD.replace("\n", "\r").encode(),
        "---\n" + CARD,
        CARD.replace("true", "YES"),
        CARD.replace("type: file", "type: Ｆｉｌｅ"),
        CARD.replace("integer", "int"),
        CARD.replace("default: 3", 'default: "3"'),
        CARD.replace("csv_analyzer", "\u3000csv_analyzer\u3000"),
        CARD.replace("version:", "version\xa0:"),
        CARD.replace("python>=3.9", "Python ＞＝ 3.9"),
        CARD.replace("type: file\n    required: true", "<<: {type: file, required: false}\n    required: true"),
    ],
    ids=range(13),
)
def test_a_card_as_people_save_it_reads_as_the_clean_one(save, content):
    assert read_card(save(content)) == read_card(save(CARD))


@pytest.mark.parametrize(
    ("clean", "typed", "line", "cause"),
    [
        ("name: ", "name：", 1, "full-width colon"),
        ("version: ", "version：", 2, "full-width colon"),
        ("description: ", "description： ", 3, "full-width colon"),
        ("inputs:", "inputs：", 5, "full-width colon"),
        ("input_file:", "input_file：", 6, "full-width colon"),
        ("type: object", "type：object", 11, "full-width colon"),
        ("tags: ", "tags：", 14, "full-width colon"),
        ("default: 3", "default：3", 9, "full-width colon"),
        ("default: 3", "required:true", 9, "Type ': ' between"),
        ("default: 3", "description: 行数，default：3", 9, "full-width ，"),
        ("integer, default: 3", "string, default: “a”", 9, "full-width “"),
        ("default: 3", "enum: [1，2]", 9, "full-width ，"),
        ("name: ", "name:\u3000", 1, "full-width or no-break space"),
        ("  input_file", "\u3000input_file", 6, "full-width or no-break space"),
        ("    required", "\u3000\u3000required", 8, "full-width or no-break space"),
        ("  type: object", "\xa0\xa0type: object", 11, "full-width or no-break space"),
        ("- python", "-\u3000python", 13, "full-width or no-break space"),
        ('"python", ', '"python"，', 4, "full-width comma"),
        ("integer, ", "integer，", 9, "full-width comma"),
        ("csv, ", "csv，", 14, "full-width ，"),
        ('"python"', "“python”", 4, "full-width “"),
        ("[csv, 统计]", "【csv】", 14, "full-width 【"),
        ("    type: file", "\ttype: file", 7, "tab"),
        ("version: ", "version:", 2, "space after"),
        ("name:", "```yaml\nname:", 1, "code fence"),
        ("required", "requierd", 8, "Did you mean `required`"),
        ("inputs", "Inputs", 5, "Did you mean `inputs`"),
        ("  type: object", "type: object", 11, "Indent it"),
        ("type: file", "type: path", 7, "must be one of"),
        ("default: 3", "default: many", 9, "must be an integer"),
        ("rows", "input-file", 9, "second input for --input-file"),
        ("tags", "name", 14, "given twice"),
        ("python>=3.9", "--index-url=x", 13, "must read like"),
        ('["python", "agents/echo.py"]', "python agents/echo.py", 4, "must be a list"),
        ("version: 1.10", "schema_version: 2.0", 2, 'Write "1.0"'),
        ("version: 1.10", "timeout: 0", 2, "above 0"),
        ("tags", r'"\ud800"', 14, "stands for no text"),
        ("1.10", "1\x1b", 2, "control character"),
    ],
)
def test_a_slip_is_named_with_its_line(save, clean, typed, line, cause):
    report = check_script_card(save(CARD.replace(clean, typed, 1)))

    assert not report.valid
    assert f"line {line}: " in report.problems[0].message
    assert cause in report.problems[0].message


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("# only a comment", "is a mapping"),
        ("name: x", "`entrypoint` is missing"),
        (CARD.encode("gbk"), "line 3: This is not UTF-8"),
        (CARD + "#" * 300_000, "over the limit"),
        ("a: " + "[" * 600, "deep"),
        (r'a: "\U99999999"', "names no character"),
        ("a: &a [*a]", "deep"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(25)), "at most"),
    ],
    ids=range(9),
)
def test_what_is_no_card_is_refused_with_the_cause(save, content, cause):
    assert cause in check_script_card(save(content)).problems[0].message


def test_defaults_keep_the_type_that_was_meant(save):
    inputs = "{a: {default: no}, b: {default: 007}, c: {type: object, default: {n: 1, on: true, day: 2026-01-02}}}"
    card = read_card(save(f"name: a\nentrypoint: [a]\ninputs: {inputs}"))

    assert [declared.default for declared in card.inputs] == ["no", "007", {"n": 1, "on": True, "day": "2026-01-02"}]


def test_an_emoji_escaped_as_json_does_is_one_character(project):
    assert read_card(project.card(description="Hi 👋")).description == "Hi 👋"


def test_a_name_is_any_one_line(project):
    assert read_card(project.card(name="分析 (v2) ✅")).name == "分析 (v2) ✅"
    assert "one line" in check_script_card(project.card(name="a\nb")).problems[0].message


def test_check_warns_of_what_does_not_stop_a_run(save):
    report = check_script_card(save("name: a\nentrypoint: [python, agents/gone.py]\nauthor: me"))

    assert report.valid
    assert [problem.code for problem in report.problems] == ["unknown_field", "missing_description", "script_not_found"]


def test_yaml_files_are_script_cards(tmp_path):
    assert [is_script_card(tmp_path / name) for name in ("a.card.YAML", "a.yml", "a.json")] == [True, True, False]


def test_any_damage_to_a_card_gives_a_report(save):
    pieces = st.sampled_from([*"：，“\u3000\t\n:-[]{}&*!|>'\"#?%", "", "<<: ", "!!set ", "null", "\\0", "\u2028"])

    @settings(max_examples=150, deadline=None, derandomize=True, database=None)
    @given(st.lists(st.tuples(st.integers(0, len(CARD)), st.integers(0, 12), pieces), min_size=1, max_size=3))
    def check(edits):
        text = CARD
        for start, length, piece in edits:
            text = text[:start] + piece + text[start + length :]
        report = check_script_card(save(text.encode()))
        assert report.valid == (report.card is not None)
        assert report.valid or report.problems[0].severity == "error"

    check()


def test_a_card_may_declare_samples(save):
    (sample,) = read_card(save(CARD + "samples:\n  - {send: 1, data: {rows: 2}, expect: {contains: 3}}\n")).samples

    assert (sample.send, sample.data, sample.expect.contains) == ("1", {"rows": 2}, "3")
    assert (read_card(save(CARD)).samples, read_card(save(CARD + "samples: []")).samples) == (None, ())
    with pytest.raises(ScriptError, match=r"line 16: .*`send`"):
        read_card(save(CARD + "samples:\n  - expect: {}"))
