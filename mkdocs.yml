# `make docs` builds the manual into site/. tools/site_hooks.py adds the files outside docs/.
site_name: covbandit-gym
site_description: Gymnasium environments and agents for nonparametric bandits with covariates
strict: true

nav:
  - Home: index.md
  - Start:
      - start-benchmark.md
      - start-rl.md
      - start-decide.md
  - Problems:
      - environments.md
      - tables.md
      - Bundled tables: bundled-tables.md
  - Agents:
      - Using and choosing: agents.md
      - The auto agent: auto.md
      - decisions.md
      - evaluation.md
      - storage.md
  - Reinforcement learning:
      - sb3.md
      - meta-rl.md
  - Studies:
      - Benchmarking: benchmarking.md
      - suite.md
      - theory.md
      - speed.md
  - API reference:
      - Overview: reference/index.md
      - reference/studies.md
      - reference/results.md
      - reference/agent.md
      - reference/built-in.md
      - reference/policies.md
      - reference/kernels.md
      - reference/envs.md
      - reference/families.md
      - reference/tables.md
      - reference/sb3.md
  - Project:
      - contributing.md
      - Benchmark scripts: benchmarks.md
      - architecture.md
      - changelog.md

not_in_nav: /files/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # the site loads nothing from the network
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

extra_css: [assets/manual.css]
extra:
  polyfills: [assets/iframe-worker.js]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

hooks: [tools/site_hooks.py]

plugins:
  - search:
      separator: '[\s\-.,:()=]+'
  - offline
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [tools/site_docstrings.py]
            docstring_section_style: list
            docstring_options:
              # Types are in the signatures. The extension checks the names, as in `a, b: text`.
              warn_missing_types: false
              warn_unknown_params: false
            members: false
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            signature_crossrefs: true
            line_length: 80
