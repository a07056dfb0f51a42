"""Each recipe's config reads its rows, and gives the figures that the page states."""

import re

import pytest
from kit.workspaces import REPOSITORY, result, run, write_config

OPENING, *RECIPES = (REPOSITORY / "docs/recipes.md").read_text(encoding="utf-8").split("\n## ")


def config_in(text):
    return re.search(r"```yaml\n(.*?)```", text, re.DOTALL)[1]


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.partition("\n")[0])
def test_a_recipe_gives_its_figures(tmp_path, recipe):
    for name, content in re.findall(r"`(\S+)`:\n\n```\w+\n(.*?)```", recipe, re.DOTALL):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    workspace = run(write_config(tmp_path, config_in(recipe) + config_in(OPENING)))
    metric, *figures = re.search(r"^`(\w+)` is (\S+) and (\S+?)\.\s", recipe, re.MULTILINE).groups()
    row = result(workspace.scorecard("checkout"), metric)
    assert [row["control"]["value"], row["treatment"]["value"]] == pytest.approx(list(map(float, figures)))
    assert workspace.check().problems == []
