"""Joins this folder's modules into the one file that a checkpoint carries as Hub remote code."""

import re
from pathlib import Path

BUNDLE = "modeling_informer_hf"
SIBLING_IMPORT = re.compile(r"^from \.(\w+) import (?:\([^)]*\)|.*)\n", re.MULTILINE)
AUTO_CLASSES = {
    "AutoConfig": "InformerConfig",
    "AutoModel": "InformerModel",
    "AutoModelForTimeSeriesPrediction": "InformerForPrediction",
}


def write_remote_code(folder: Path) -> dict[str, str]:
    """Returns the config's `auto_map`."""
    here = Path(__file__)
    code = (
        here.read_text()
        if here.stem == BUNDLE
        else "\n\n".join(_in_import_order("prediction", here.parent, {}).values())
    )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{BUNDLE}.py").write_text(code)
    return {auto: f"{BUNDLE}.{name}" for auto, name in AUTO_CLASSES.items()}


def _in_import_order(module: str, package: Path, found: dict[str, str]) -> dict[str, str]:
    if module not in found:
        source = (package / f"{module}.py").read_text()
        for sibling in SIBLING_IMPORT.findall(source):
            _in_import_order(sibling, package, found)
        found[module] = SIBLING_IMPORT.sub("", source)
    return found
