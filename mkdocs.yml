# `make site` builds the manual into site/, which needs no network to read.
site_name: iclverify
strict: true
use_directory_urls: false
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
extra_css: [site.css]

nav:
  - Start: README.md
  - Worked pages:
      - Reproduce a paper: tour.md
      - I have a new model: new-model.md
      - Check my paper: audit.md
      - Will training find it?: learning.md
  - Guides:
      - Notation: notation.md
      - Predictors and tasks: models.md
      - Algebra: algebra.md
      - Best parameters: optima.md
      - Your own claims: claims.md
      - Simulation: simulation.md
      - Sparse regression: sparse.md
      - Training: training.md
      - Tables and figures: output.md
  - Findings:
      - The papers' claims: findings.md
      - The papers' experiments: experiments.md
  - How it works:
      - Derivation: derivation.md
      - Verdicts: verdicts.md
      - Benchmarks: benchmarks.md
      - Architecture: architecture.md
  - Reference:
      - Python: reference.md
      - Commands and files: commands.md
      - Formulas: formulas.md
      - Limits: limits.md
      - Changelog: CHANGELOG.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy]

markdown_extensions:
  - toc: { permalink: true, toc_depth: 3 }
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.arithmatex: { generic: true, inline_syntax: [dollar], block_syntax: [dollar] }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }  # the signature has the types, and a plain name needs no gloss
            docstring_section_style: list
            filters: ["!^_", "!^(fit|fit_rotated|trial|controls|is_warning)$"]  # these methods are not public
            heading_level: 3
            line_length: 110
            members_order: alphabetical
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_toc_entry: false
            show_source: false
