"""Gives MkDocs the files that the manual links to outside docs/, as pages of the site."""

import json
import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parent.parent


def _as_page(path: Path) -> str:
    text = path.read_text("utf-8")
    if path.suffix == ".py":
        return f"# {path.name}\n\n````python\n{text}````\n"
    if path.suffix != ".ipynb":
        return text
    parts = [f"This is the notebook `{path.relative_to(ROOT)}`, without its outputs."]
    for cell in json.loads(text)["cells"]:
        source = "".join(cell["source"])
        parts.append(source if cell["cell_type"] == "markdown" else f"```python\n{source}\n```")
    return "\n\n".join([parts[1], parts[0], *parts[2:]])


def on_files(files: Files, config: Any) -> Files:
    examples = sorted(path for path in ROOT.glob("examples/*.*"))
    readme = (ROOT / "README.md").read_text("utf-8")
    pages = {"index.md": re.sub(r"\]\((?!docs/|http|#)", "](../", readme).replace("](docs/", "](")}
    pages["LICENSE.md"] = _as_page(ROOT / "LICENSE")
    pages |= {f"examples/{path.stem}.md": _as_page(path) for path in examples}
    listing = "".join(f"- [{path.name}]({path.stem}.md)\n" for path in examples)
    pages["examples/index.md"] = f"# Examples\n\n{listing}"
    for name, text in pages.items():
        files.append(File.generated(config, name, content=text))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    markdown = re.sub(r"\]\(\.\./examples/?\)", "](examples/index.md)", markdown)
    return re.sub(r"\]\(\.\./(examples/\w+|LICENSE)(\.\w+)?\)", r"](\1.md)", markdown)
