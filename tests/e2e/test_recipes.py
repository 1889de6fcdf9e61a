"""Holds each recipe of docs/recipes.md to what the page says of it."""

import shlex
from pathlib import Path

import pytest

from hitparade.cli.main import main
from hitparade.config.loader import load_deployment
from support.pages import read_page, steps_of

RECIPES = read_page("recipes.md").split("\n## ")[1:]

each_recipe = pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.splitlines()[0])


@each_recipe
def test_a_recipe_is_a_valid_deployment_file(recipe, tmp_path):
    deployment, _, command = steps_of(recipe)
    path = tmp_path / deployment.name
    path.write_text(deployment.text)
    assert list(load_deployment(str(path)).charts) == [command.shown.split()[0]]


@pytest.mark.slow
@each_recipe
def test_a_recipe_ranks_its_events_as_shown(recipe, spark, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    *files, command = steps_of(recipe)
    for file in files:
        Path(file.name).write_text(file.text)
    assert main(shlex.split(command.line)[1:]) == 0
    output = capsys.readouterr().out
    assert command.shows(output), output
