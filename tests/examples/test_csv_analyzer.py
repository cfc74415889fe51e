import pytest

from registry.host import run
from tests.support.programs import ROOT

CARD = ROOT / "examples/scripts/cards/csv_analyzer.card.yaml"
TABLE = "city,amount\nZürich,1200.5\n北京,30\nOslo,\n"


@pytest.fixture
def analyse(tmp_path):
    def analyse(content):
        (tmp_path / "a.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return run(CARD, {"input_file": tmp_path / "a.csv", "column_name": "amount"})

    return analyse


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        "\n" + TABLE.replace(",", ";") + ";\n",
        TABLE.replace(",", "\t"),
        TABLE.replace("amount", "Amount ").replace("30", " ３０"),
    ],
)
def test_a_table_as_spreadsheets_save_it_gives_the_same_figures(analyse, content):
    figures = {"count": 2, "empty": 1, "sum": 1230.5, "mean": 615.25, "median": 615.25, "min": 30, "max": 1200.5}

    assert analyse(content).output == {"column": "amount"} | figures


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TABLE.replace("1200.5", "1,200.5"), "Line 2 has 3 cells"),
        (TABLE.replace("30", "30 kg"), "Line 3: '30 kg' is no plain number"),
        (TABLE.replace(",", ";").replace("1200.5", "1.200"), "Line 2: '1.200' is no plain number"),
        (TABLE + "合计,1230.5\n", "Line 5 is a row of totals"),
        ("Sales\n" + TABLE, "The first row must name 'amount'"),
        (TABLE.encode("gbk"), "Save it as CSV in UTF-8"),
    ],
)
def test_what_could_be_misread_is_named(analyse, content, cause):
    assert cause in analyse(content).message
