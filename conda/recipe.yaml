# For rattler-build. `make conda-package` builds it.
context:
  version: ${{ load_from_file("../Cargo.toml").workspace.package.version }}

package:
  name: clradio
  version: ${{ version }}

source:
  path: ..

build:
  python:
    version_independent: true
    entry_points:
      - clradio = clradio.__main__:main
  script: python -m pip install . --no-deps --no-build-isolation

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ compiler("rust") }}
  host:
    - maturin >=1.9,<2
    - pip
    - python 3.11.*
  run:
    - numpy >=1.21
    - python >=3.9
  ignore_run_exports:
    by_name:
      - python_abi

tests:
  - script: python tests/python/installed.py
    files:
      source:
        - README.md
        - tests/python/installed.py

about:
  summary: Streaming math, FFT and filter blocks for software radio, on OpenCL
  license: MIT OR Apache-2.0
  license_file:
    - LICENSE-MIT
    - LICENSE-APACHE
