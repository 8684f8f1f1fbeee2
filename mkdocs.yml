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
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: ["docs/site_hooks.py:FitMethods"]
            docstring_options: # the settings of attrs classes are fields, with no signature to match
              warn_missing_types: false
              warn_unknown_params: false
            filters: public
            heading_level: 2
            inherited_members: false
            members_order: source
            separate_signature: true
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - index.md
  - Start:
      - quickstart.md
      - examples.md
  - Describe a study:
      - designs.md
      - files.md
      - formulas.md
      - shapes.md
      - likelihoods.md
      - hazards.md
      - priors.md
  - Get answers:
      - questions.md
      - results.md
      - tables.md
      - plots.md
      - endpoints.md
      - saving.md
  - Compare and extend:
      - studies.md
      - plugins.md
  - Explanation:
      - mathematics.md
      - changepoints.md
      - calibration.md
      - performance.md
      - reproductions.md
      - architecture.md
  - Reference:
      - reference.md
      - api.md
      - command-line.md
      - protocols.md
