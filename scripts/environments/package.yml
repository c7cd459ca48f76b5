# For scripts/package.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - rattler-build=0.63
