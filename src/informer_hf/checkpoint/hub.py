"""Saving a checkpoint with its card, to a folder or to the Hub."""

import os
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

import torch
from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi

from informer_hf.checkpoint.card import CARD_FILES, write_card
from informer_hf.checkpoint.format import Checkpoint, check_holds_no_adapter, replacing, write_checkpoint
from informer_hf.checkpoint.trained import ADAPTER_CONFIG
from informer_hf.training.options import is_distributed

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Commit(TypedDict):
    """Keywords of `HfApi.create_commit`."""

    revision: str | None
    commit_message: str
    commit_description: str | None
    create_pr: bool
    parent_commit: str | None


def save(checkpoint: Checkpoint, folder: Path, figure: Figure | None = None) -> None:
    """Of a group of processes, the first one writes."""
    if is_distributed() and torch.distributed.get_rank() > 0:
        return
    with replacing(folder) as change:
        write_checkpoint(checkpoint, change.staged)
        change.removed = write_card(checkpoint, change.staged, folder, figure)


def push(
    checkpoint: Checkpoint, repo_id: str, private: bool, token: str | None, figure: Figure | None, commit: Commit
) -> str:
    """Returns the address of the one commit that holds every file, or "" in all processes but the first."""
    # The others do not wait for the address, since a script may well make this call in the first process alone.
    if (torch.distributed.get_rank() if is_distributed() else int(os.environ.get("RANK", 0))) > 0:
        print(f"Only the first process uploads to {repo_id}.", file=sys.stderr)
        return ""
    api = HfApi(token=token)
    with tempfile.TemporaryDirectory() as scratch:
        staged, existing = Path(scratch, "new"), Path(scratch, "existing")
        staged.mkdir()
        write_checkpoint(checkpoint, staged)  # first, so that a model that cannot be saved creates no repository
        repo_id = _open_repository(api, repo_id, private)
        branch = commit["revision"]
        if branch not in (None, "main") and not str(branch).startswith("refs/"):
            api.create_branch(repo_id, branch=str(branch), exist_ok=True)
        head = api.model_info(repo_id, revision=branch)
        names = {file.rfilename for file in head.siblings or ()}
        check_holds_no_adapter(repo_id, ADAPTER_CONFIG in names)
        for name in names.intersection(CARD_FILES):
            api.hf_hub_download(repo_id, name, revision=head.sha, local_dir=existing)
        removed = write_card(checkpoint, staged, existing, figure, repo_id)
        operations: list[CommitOperationAdd | CommitOperationDelete] = [
            *(CommitOperationAdd(file.name, file) for file in sorted(staged.iterdir())),
            *(CommitOperationDelete(name) for name in removed),
        ]
        # On top of what was looked at, so that a README which arrives meanwhile is not overwritten.
        commit = commit | {"parent_commit": commit["parent_commit"] or head.sha}
        return str(api.create_commit(repo_id, operations, **commit).commit_url)


def _open_repository(api: HfApi, repo_id: str, private: bool) -> str:
    """Its full name. Creating a repository that exists leaves it as it is, so its visibility has to be asked for."""
    may_be_public = private is False
    repo_id = api.create_repo(repo_id, private=not may_be_public, exist_ok=True).repo_id
    is_private = api.model_info(repo_id).private
    if not (is_private or may_be_public):
        raise ValueError(
            f"{repo_id} is public, and a checkpoint holds your column names and series ids. Nothing was uploaded. "
            "Name another repository, make this one private, or pass private=False (--public) to publish them."
        )
    print(
        f"Uploading to {repo_id}, which is {'private' if is_private else 'public'}. Column names and the "
        "vocabularies, series ids among them, go along.",
        file=sys.stderr,
    )
    return repo_id
