"""Drafting a config and holding it against its data."""

from kit.workspaces import write_config

from ab_assets import Workspace
from ab_assets.onboarding.draft import draft


def drafted_with_questions(folder, *paths, unit=None, variant=None):
    """The draft's config, once it has passed `check`, and its questions. Every id and secret has `zq` in it."""
    found = draft([folder / path for path in paths], folder, unit, variant, "utf-8")
    assert "zq" not in " ".join([found.text, *found.guesses]).replace(str(folder.parent), "").lower()
    workspace = Workspace(write_config(folder, found.text))
    assert workspace.check().problems == []
    return workspace.host().config, found.questions


def drafted(folder, *paths, **options):
    return drafted_with_questions(folder, *paths, **options)[0]
