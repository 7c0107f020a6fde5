site_name: tabmill
strict: true
theme:
  name: readthedocs
markdown_extensions: [tables, fenced_code]
hooks: [scripts/step_reference.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            filters: ["!^_"]
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
nav:
  - Guide: index.md
  - Worked examples:
      - Churn: churn.md
      - Credit risk: credit-risk.md
      - ATM cash: forecasting.md
      - Related tables: related.md
  - Data: [files.md, databases.md, cleaning.md, recipes.md]
  - Models: [validation.md, search.md, learners.md, readable.md, fairness.md, reasons.md, reports.md]
  - Production: [scoring.md, export.md, drift.md, monitoring.md, scale.md]
  - Reference: [options.md, steps.md, api.md, file-format.md, architecture.md, benchmarks.md]
