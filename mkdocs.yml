# The manual's site, which `make docs` builds with Zensical.
site_name: Glyphsmith
site_description: Turn a folder of labelled images into one small ONNX file that reads them.

validation:
  invalid_links: true
  invalid_link_anchors: true

theme:
  # Web fonts would come from another host.
  font: false
  icon:
    logo: lucide/scan-text
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - navigation.tabs
    - search.highlight
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

extra_css:
  - site.css

# Only what a repository's own viewer shows too.
markdown_extensions:
  - tables
  - toc:
      permalink: true
  - pymdownx.highlight
  - pymdownx.superfences

nav:
  - Start:
      - index.md
      - install.md
      - Tutorials:
          - tutorials/first-model.md
          - tutorials/photographs.md
          - tutorials/book.md
      - troubleshooting.md
  - Guides:
      - Get data:
          - guides/data.md
          - guides/labelling.md
          - guides/synth.md
      - Train:
          - guides/training.md
          - guides/whole-images.md
          - guides/without-boxes.md
          - guides/few-labels.md
          - guides/scaling.md
          - guides/recipes.md
          - guides/migrating.md
      - Read and check:
          - guides/reading.md
          - guides/documents.md
          - guides/video.md
          - guides/python.md
          - guides/evaluation.md
          - guides/confidence.md
      - Deploy:
          - guides/serving.md
          - guides/standalone.md
          - guides/speed.md
  - Reference:
      - Interfaces:
          - reference/commands.md
          - reference/output.md
          - reference/settings.md
          - reference/python.md
          - reference/http.md
      - Formats:
          - reference/data-formats.md
          - reference/files.md
          - reference/model-file.md
          - reference/preprocessing.md
      - Built-in models:
          - models/mini.md
          - models/tiny.md
          - models/detector.md
          - models/training-data.md
      - reference/glossary.md
  - Explanation:
      - benchmarks.md
      - explanation/validation.md
      - explanation/defaults.md
      - explanation/whole-images.md
      - explanation/confidence.md
  - Contributing:
      - development.md
      - explanation/architecture.md
