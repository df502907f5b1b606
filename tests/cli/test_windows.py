import io
import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import typer

from headstart.cli import shell
from headstart.cli.app import main


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr(shell, "sys", SimpleNamespace(platform="win32"))
    for name in ("PROMPT", "MSYSTEM"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(("flags", "name"), [([], "stdout"), (["--state", "温"], "stderr")])
def test_redirected_output_is_utf8_under_a_code_page(flags, name, tmp_path, monkeypatch):
    (log := tmp_path / "log.csv").write_text("温度,a,r\n1,x,1\n2,y,1\n", encoding="utf-8")
    monkeypatch.setattr(sys, name, stream := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    with pytest.raises(SystemExit):
        main(["inspect", str(log), *flags, *["--action", "a", "--reward", "r"] * bool(flags)])
    stream.flush()
    assert "温" in stream.buffer.getvalue().decode()


@pytest.mark.parametrize(
    ("word", "prompt", "powershell"),
    [
        (r"C:\logs\süd.csv", r"C:\logs\süd.csv", None),
        ("Temp (F),it's & co", '"Temp (F),it\'s & co"', None),
        ("a,b", '"a,b"', None),
        ("", '""', None),
        ("my logs\\", '"my logs\\\\"', None),
        ("$(x)'s", '"$(x)\'s"', "'$(x)''s'"),
        ('5" & up', '"5"" & up"', "'5\" & up'"),
        ("%PATH%", '""^%"PATH"^%""', "'%PATH%'"),
    ],
)
def test_printed_words_stay_text(word, prompt, powershell, windows, monkeypatch):
    assert shell.command_line(["--state", word]) == f"--state {powershell or prompt}"
    monkeypatch.setenv("PROMPT", "$P$G")
    assert shell.command_line(["--state", word]) == f"--state {prompt}"


def test_the_suggested_command_has_windows_quotes(windows, run):
    Path("log.csv").rename("my log.csv")
    assert 'headstart inspect "my log.csv"' in run("inspect 'my log.csv'")


def test_a_pattern_in_a_flag_names_columns(windows, run, monkeypatch, capsys):
    monkeypatch.setattr(typer.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setenv("HOME", str(Path.cwd()))
    Path("columns.toml").write_text('action = "move"\nreward = "gain"')
    words = ["inspect", "l*.csv", "--state", "lo*", "--columns", "~/columns.toml", "--json"]
    monkeypatch.setattr(sys, "argv", ["headstart", *words])
    with pytest.raises(SystemExit):
        main()
    assert [column["name"] for column in json.loads(capsys.readouterr().out)["columns"]] == ["load"]
