"""A loaded `ab.yaml`: its config, its folders, its experiments, and the part of it that this host may touch."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from ab_assets.config.includes import included_files
from ab_assets.config.layout import Layout
from ab_assets.config.loader import fault_text, load_config
from ab_assets.config.models import GLOBAL, Config
from ab_assets.config.names import unknown_name
from ab_assets.config.yaml_tree import KeyPath, YamlTree
from ab_assets.errors import InputError
from ab_assets.metrics.experiment import Experiment, build_experiments
from ab_assets.metrics.kinds import metric_problems

CONFIG_VARIABLE = "AB_ASSETS_CONFIG"
REGION_VARIABLE = "AB_ASSETS_REGION"


def config_path(path: str | os.PathLike[str] | None) -> Path:
    """`path` is an `ab.yaml` or its folder."""
    file = Path(path or os.environ.get(CONFIG_VARIABLE) or "ab.yaml")
    return file / "ab.yaml" if file.is_dir() else file


@dataclass(frozen=True)
class Host:
    tree: YamlTree
    config: Config
    layout: Layout
    experiments: dict[str, Experiment]
    scope: str | None  # a region, `global`, or None for everything
    faults: dict[KeyPath, str] = field(default_factory=dict)  # what was left out of `config` for a mistake, and why

    @classmethod
    def load(cls, path: str | os.PathLike[str] | None = None, scope: str | None = None) -> Host:
        file = config_path(path)
        config, tree, faults = load_config(file, metric_problems)
        whole = cls(tree, config, Layout(file.parent.resolve(), config), build_experiments(config), None, faults)
        if faults and not whole.experiments and not any(whole.layout.decisions.glob("*.json")):
            raise InputError(fault_text(faults))  # there is nothing to go on with
        return whole.confined_to(os.environ.get(REGION_VARIABLE) or None).confined_to(scope)

    def confined_to(self, scope: str | None) -> Host:
        if scope is None or scope == self.scope:
            return self
        if scope != GLOBAL and scope not in self.config.regions:
            raise InputError(f"{self.tree.path}: {unknown_name('region', scope, self.config.regions)}")
        if self.scope:
            raise InputError(f"{REGION_VARIABLE} confines this host to `{self.scope}`. Run this where `{scope}` lives.")
        return replace(self, scope=scope)

    @property
    def path(self) -> Path:
        return self.layout.root / self.tree.path.name

    def is_outdated(self) -> bool:
        """Whether `ab.yaml` or an included file has been edited, added or removed since this was loaded."""
        try:
            files = [self.path, *included_files(self.path, self.config.include)]
            return [file.read_bytes() for file in files] != list(self.tree.contents.values())
        except OSError:
            return True

    @property
    def faulty_experiments(self) -> dict[str, str]:
        return {str(key[1]): fault for key, fault in self.faults.items() if key[0] == "experiments"}

    @property
    def merges(self) -> bool:
        return self.scope in (None, GLOBAL)

    @property
    def local_regions(self) -> list[str]:
        """The regions worked on here. Summaries hold no rows, so the merge's host reads those that it has."""
        if self.scope == GLOBAL:
            regions = self.config.regions.items()
            return [name for name, region in regions if region.summaries and self.layout.data(name).exists()]
        return [self.scope] if self.scope else list(self.config.regions)

    def experiment(self, name: str) -> Experiment:
        if name not in self.experiments:
            unknown = f"{self.tree.path}: {unknown_name('experiment', name, self.experiments)}"
            unread = [
                fault for key, fault in self.faults.items() if key[0] == "include"
            ]  # it may stand in one of these
            raise InputError(self.faulty_experiments.get(name) or "\n".join([unknown, *unread]))
        return self.experiments[name]

    def experiments_in(self, region: str) -> dict[str, Experiment]:
        return {name: experiment for name, experiment in self.experiments.items() if region in experiment.regions}
