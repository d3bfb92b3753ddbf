"""Saving a checkpoint with its card, to a folder or to the Hub."""

import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from huggingface_hub import HfApi

from informer_hf.checkpoint.card import PLOT, card_name, model_card
from informer_hf.checkpoint.format import Checkpoint, replacing, write_checkpoint

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Commit(TypedDict):
    """Keywords of `HfApi.upload_folder`."""

    revision: str | None
    commit_message: str
    commit_description: str | None
    create_pr: bool
    parent_commit: str | None


def save(checkpoint: Checkpoint, folder: Path, figure: "Figure | None" = None, repo_id: str | None = None) -> None:
    with replacing(folder) as staged:
        write_checkpoint(checkpoint, staged)
        (staged / card_name(folder)).write_text(model_card(checkpoint, repo_id, figure is not None), encoding="utf-8")
        if figure is not None:
            figure.savefig(staged / PLOT)


def push(
    checkpoint: Checkpoint, repo_id: str, private: bool, token: str | None, figure: "Figure | None", commit: Commit
) -> str:
    """Returns the address of the one commit that holds every file."""
    api = HfApi(token=token)
    repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
    print(
        f"Uploading to {repo_id} (if it is new, as {'private' if private else 'public'}). Column names and the "
        "vocabularies, series ids among them, go along.",
        file=sys.stderr,
    )
    branch = commit["revision"]
    if branch not in (None, "main") and not str(branch).startswith("refs/"):
        api.create_branch(repo_id, branch=str(branch), exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        save(checkpoint, Path(folder), figure, repo_id)
        return str(api.upload_folder(repo_id=repo_id, folder_path=folder, **commit).commit_url)
