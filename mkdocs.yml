site_name: strategic-usage
strict: true
theme:
  name: readthedocs
  highlightjs: false  # It would load from the network.
extra_css: [tables.css]
validation: {anchors: warn, omitted_files: warn}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            heading_level: 3
            merge_init_into_class: true
            extensions: [docs/fence_examples.py]
hooks: [docs/hooks.py]
exclude_docs: |
  *.py
  __pycache__
markdown_extensions: [tables, pymdownx.highlight, pymdownx.superfences]
nav:
  - index.md
  - Tutorials: [researcher.md, directions.md, analyst.md]
  - How to: [reading.md, policies.md, fighting-back.md, plug-ins.md, sweeps.md, find.md, competition.md, charts.md]
  - Background: [model.md, reproduction.md, advice.md, performance.md, architecture.md]
  - Reference: [terms.md, results.md, commands.md, api.md, limits.md]
