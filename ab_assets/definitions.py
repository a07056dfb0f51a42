"""The Dagster code location, for the workspace in the working folder or at AB_ASSETS_CONFIG."""

import dagster as dg

from ab_assets.assets.code_location import definitions_of
from ab_assets.host import Host

# One process for a run: starting one for each asset takes longer than the work.
defs = dg.Definitions.merge(definitions_of(Host.load()), dg.Definitions(executor=dg.in_process_executor))
