site_name: monoreg
site_description: Bayesian monotonic regression for Python
strict: true
use_directory_urls: false # so that the site can be read from disk
theme:
  name: readthedocs
  highlightjs: false # it would be fetched from another host
exclude_docs: |
  site_hooks.py
  __pycache__/
hooks:
  - docs/site_hooks.py

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - mkdocs-click
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: ["docs/site_hooks.py:FitMethods", "docs/site_hooks.py:AttrsSignatures"]
            filters: public
            heading_level: 2
            inherited_members: false
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_labels: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - index.md
  - Start:
      - quickstart.md
      - examples.md
  - How to:
      - how-to/designs.md
      - how-to/outcomes.md
      - how-to/survival.md
      - how-to/shapes.md
      - how-to/priors.md
      - how-to/trends.md
      - how-to/effects.md
      - how-to/doses.md
      - how-to/checking.md
      - how-to/reporting.md
      - how-to/command-line.md
      - how-to/endpoints.md
      - how-to/studies.md
      - how-to/plugins.md
  - Explanation:
      - explanation/mathematics.md
      - explanation/methods.md
      - calibration.md
      - performance.md
      - explanation/reproductions.md
      - explanation/architecture.md
  - Reference:
      - reference/formulas.md
      - reference/files.md
      - reference/functions.md
      - reference/fit.md
      - reference/components.md
      - reference/commands.md
      - reference/studies.md
      - reference/protocols.md
      - reference/kit.md
      - reference/saved-fits.md
