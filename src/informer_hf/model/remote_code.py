"""Joins the modules under this folder into the one file that a checkpoint carries as Hub remote code."""

import re
from pathlib import Path

BUNDLE = "modeling_informer_hf"
RELATIVE_IMPORT = re.compile(r"^from (\.+)([\w.]+) import (?:\([^)]*\)|.*)\n", re.MULTILINE)
# These point against the order of imports, and only quoted annotations use them.
TYPING_IMPORTS = re.compile(r"^if TYPE_CHECKING:\n(?:    from \..*\n)+", re.MULTILINE)
AUTO_CLASSES = {
    "AutoConfig": "InformerConfig",
    "AutoModel": "InformerModel",
    "AutoModelForTimeSeriesPrediction": "InformerForPrediction",
}


def write_remote_code(folder: Path) -> dict[str, str]:
    """Returns the config's `auto_map`."""
    here = Path(__file__)
    if here.stem == BUNDLE:
        code = here.read_text()
    else:
        code = "\n\n".join(sources_in_import_order(here.with_name("prediction.py"), {}).values())
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{BUNDLE}.py").write_text(code)
    return {auto: f"{BUNDLE}.{name}" for auto, name in AUTO_CLASSES.items()}


def sources_in_import_order(module: Path, found: dict[Path, str]) -> dict[Path, str]:
    """Each module follows those that it imports, and loses its relative imports."""
    if module not in found:
        source = TYPING_IMPORTS.sub("", module.read_text())
        for dots, name in RELATIVE_IMPORT.findall(source):
            package = module.parents[len(dots) - 1]
            sources_in_import_order(package.joinpath(*name.split(".")).with_suffix(".py"), found)
        found[module] = RELATIVE_IMPORT.sub("", source)
    return found
