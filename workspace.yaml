# For `dagster dev`. The code location reads ./ab.yaml, or the file that AB_ASSETS_CONFIG names.
load_from:
  - python_module:
      module_name: ab_assets.definitions
      location_name: ab_assets
