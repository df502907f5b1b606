site_name: Headstart
theme:
  name: material
  font: false
markdown_extensions:
  - pymdownx.superfences
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_options:
              warnings: false
            inherited_members: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - Using it:
      - tutorial.md
      - logs.md
      - formats.md
      - labels.md
      - command-line.md
      - checks.md
      - report.md
      - evaluation.md
      - fleets.md
      - fleet-model.md
      - deployment.md
  - Methods:
      - choosing.md
      - methods/fqi.md
      - methods/auto.md
      - methods/sample-transfer.md
      - methods/approximators.md
      - methods/multi-task.md
      - methods/finite-mdps.md
      - methods/online.md
      - methods/hierarchy.md
      - methods/proto-values.md
      - methods/action-transfer.md
      - methods/bayes.md
      - methods/mappings.md
  - Measuring:
      - studies.md
      - reproductions.md
      - yardstick.md
      - benchmarks.md
  - api.md
