site_name: tabmill
strict: true
theme:
  name: readthedocs
markdown_extensions: [tables, fenced_code]
nav:
  - Guide: index.md
  - Worked examples:
      - Churn: churn.md
      - Credit risk: credit-risk.md
      - ATM cash: forecasting.md
      - Related tables: related.md
  - Data: [files.md, databases.md, cleaning.md, recipes.md]
  - Models: [validation.md, search.md, learners.md, reasons.md, reports.md]
  - Production: [scoring.md, drift.md, scale.md]
  - Reference: [options.md, steps.md, file-format.md, architecture.md, benchmarks.md]
