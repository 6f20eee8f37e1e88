# The linters, and the programs that gunnel's results are checked against. `make test` installs them into .env-test.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-tools=22
  - llama.cpp>=9222=cpu*
  - nodejs>=22
  - pip
  - python=3.12
  - pytorch-cpu
  - pip:
      - gguf>=0.17
      - jinja2
      - jsonschema[format-nongpl]
      - matplotlib
      - mypy>=2.5,<3
      - openai
      - prometheus-client
      - pydantic
      - pytest
      - pytest-xdist
      - ruff>=0.17,<0.18
      - sentence-transformers
      - sentencepiece
      - tokenizers
      - transformers>=5,<6
