import sqlite3

from click.testing import CliRunner

from calibtui._cli.main import main


def test_intervals_the_floors_percentile_and_forced_numbers_are_shown(tmp_path):
    def calibtui(*arguments):
        result = CliRunner().invoke(main, [*arguments, "--db", str(tmp_path / "a.db")])
        assert result.exit_code == 0, result.output
        return result.stdout

    rows = [f"m,{task},{1 if task < 40 else 0.5},{task % 2}" for task in range(100)]
    (tmp_path / "a.csv").write_text("\n".join(["model,task,confidence,correct", *rows]))
    calibtui("import", str(tmp_path / "a.csv"))
    db = sqlite3.connect(tmp_path / "a.db")
    with db:
        db.execute("UPDATE forecasts SET constrained = 1 WHERE probability = 1")
    db.close()

    shown = calibtui("stats")
    lines = [line.split() for line in shown.splitlines()]
    assert "noise" in lines[0] and lines[2][0] == "40–60%"
    apart = {line[2]: line[8] for line in lines if line[:1] == ["m"] and line[2].endswith("forced")}
    assert apart == {"forced": "+50", "unforced": "0"}
    assert "No verdict on bias, since overconfidence is +20 with the forced numbers" in shown
    assert "No clear bias either way" in calibtui("stats", "--numbers", "unforced")
