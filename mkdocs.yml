site_name: rangecast
theme: readthedocs
exclude_docs: "*.py"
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
            docstring_style: numpy
            docstring_options: { warnings: false }
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
nav:
  - index.md
  - Tutorials:
      - tutorial-transferability.md
      - tutorial-best-subsets.md
      - coming-from.md
  - Data:
      - inputs.md
      - formats.md
      - layers.md
  - Procedures:
      - assess.md
      - choosing-a-design.md
      - designs.md
      - metrics.md
      - best-subsets.md
      - fit.md
      - selection.md
      - maps.md
      - many-species.md
      - outputs.md
      - report.md
  - Models:
      - models/ensemble.md
      - models/glm.md
      - models/gam.md
      - models/network.md
      - models/forest.md
      - models/boosting.md
      - models/maxent.md
      - models/garp.md
      - models/bioclim.md
  - Evidence:
      - methods.md
      - benchmarks.md
      - accuracy.md
      - simulation-study.md
      - anderson-study.md
  - Reference:
      - commands.md
      - api.md
      - architecture.md
