site_name: Puffer
site_description: A vectorized environment engine and trainer for reinforcement learning
site_dir: build/site
strict: true
hooks: [docs/site_hooks.py]
exclude_docs: |
  *.py
  __pycache__/
not_in_nav: |
  /examples/
  /LICENSE.md

theme:
  name: material
  font: false # so that a page loads nothing from elsewhere
  features: [navigation.sections, navigation.footer, content.code.copy, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      primary: teal
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: teal
extra_css: [site.css]
plugins: [search]
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn

nav:
  - Home: index.md
  - Tutorials:
      - install.md
      - From your env to a policy: tutorial.md
      - training-loop.md
      - writing-an-env.md
  - Guides:
      - wrapping.md
      - compiling.md
      - workers.md
      - ocean.md
      - training.md
      - algorithms.md
      - policies.md
      - experiments.md
      - extending.md
      - sweeps.md
      - gpu.md
      - scaling.md
      - adapters.md
      - Migrating: migrating.md
      - troubleshooting.md
  - Reference:
      - api.md
      - commands.md
      - settings.md
      - batch.md
      - subset.md
      - contract.md
      - gallery.md
      - checkpoints.md
      - performance.md
      - limits.md
      - glossary.md
      - architecture.md
      - contributing.md
