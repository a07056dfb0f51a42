"""Sizes past which ab-assets refuses at once. docs/config.md lists them for users."""

CONFIG_BYTES = 512 * 1024
CONFIG_DEPTH = 12
CONFIG_VALUES = 200_000  # with YAML aliases expanded
NAME_LENGTH = 100
REGIONS = 100
SOURCES = 100
METRICS = 500
EXPERIMENTS = 1_000
ARMS = 20
SEGMENT_COLUMNS = 10
LABELS = 1_000  # values of one segment or batch column, in one region
DAYS = 1_000
SHARDS = 4_096
PHASES = 100
FUNNEL_STEPS = 10
COVARIATES = 20
DUMMIES = 250  # values of all the covariate columns of one metric, in one region
NOTIFY_URLS = 20
INCLUDED_FILES = 1_000
