"""The real huggingface_hub client, against a Hub on loopback."""

import pytest
import transformers
from builders import small_model
from huggingface_hub import HfApi, ModelCard
from huggingface_hub.errors import HfHubHTTPError
from loopback_hub import READ_TOKEN, USER
from matplotlib.figure import Figure
from pandas.testing import assert_frame_equal
from torch.testing import assert_close

from informer_hf import Forecaster, InformerForPrediction, InformerModel
from informer_hf.checkpoint import hub as pushing
from informer_hf.checkpoint.format import load_checkpoint
from informer_hf.cli.main import main


def test_a_forecaster_goes_up_privately_in_one_commit_and_comes_back(hub, fitted, upcoming, tmp_path, capsys):
    fitted.push_to_hub("team/sales")
    assert "series ids" in capsys.readouterr().err
    assert hub.repositories["team/sales"].private
    assert len(hub.repositories["team/sales"].commits) == 2  # the empty one, and ours
    with pytest.raises(OSError, match="401"):
        Forecaster.from_pretrained("team/sales", token="wrong", cache_dir=tmp_path)
    assert_frame_equal(
        Forecaster.from_pretrained("team/sales", cache_dir=tmp_path).predict(upcoming), fitted.predict(upcoming)
    )
    requests = hub.requests
    offline = Forecaster.from_pretrained("team/sales", cache_dir=tmp_path, local_files_only=True)
    assert hub.requests == requests
    assert offline.schema == fitted.schema


def test_revisions_stay_apart_and_a_fine_tuned_card_names_its_base(hub, fitted, sales, upcoming):
    first = fitted.push_to_hub("team/base", private=False).rpartition("/")[2]
    tuned = Forecaster.from_pretrained("team/base").fit(sales, max_steps=5, verbose=False)
    tuned.push_to_hub("team/base", private=False, revision="tuned")
    assert not hub.repositories["team/base"].private
    for revision, expected in ((None, fitted), (first, fitted), ("tuned", tuned)):
        assert_frame_equal(
            Forecaster.from_pretrained("team/base", revision=revision).predict(upcoming), expected.predict(upcoming)
        )
    pipeline = transformers.pipeline("time-series-forecasting", "team/base", revision="tuned")
    assert_frame_equal(pipeline(upcoming), tuned.predict(upcoming))
    repository = hub.repositories["team/base"]
    assert (
        ModelCard(repository.commits[repository.branches["tuned"]]["README.md"].decode()).data.base_model == "team/base"
    )


@pytest.mark.parametrize("while_saving", [False, True])
def test_a_bare_model_goes_up_with_its_code_in_one_commit(hub, tmp_path, while_saving):
    model, name = small_model(), f"team/bare-{while_saving}"
    if while_saving:
        model.save_pretrained(tmp_path, push_to_hub=True, repo_id=name)
    else:
        model.push_to_hub(name)
    _, files = hub.repositories[name].commits.values()
    assert {"config.json", "model.safetensors", "modeling_informer_hf.py"} <= files.keys()
    assert_close(InformerForPrediction.from_pretrained(name).state_dict(), model.state_dict())
    assert_close(InformerModel.from_pretrained(name).state_dict(), model.model.state_dict())


def test_the_commands_push_and_predict_from_a_repository(hub, saved, upcoming, tmp_path, capsys):
    upcoming.to_csv(tmp_path / "sales.csv", index=False)
    assert main(["push", str(saved), "team/cli"]) == 0
    assert "/commit/" in capsys.readouterr().out
    assert main(["predict", "team/cli", str(tmp_path / "sales.csv")]) == 0
    assert len(capsys.readouterr().out.splitlines()) == 22


def test_a_default_push_to_a_public_repository_uploads_nothing(hub, fitted, saved, capsys):
    HfApi().create_repo("team/open", private=False)
    pipeline = transformers.pipeline("time-series-forecasting", fitted.model)
    for push in (fitted.push_to_hub, pipeline.push_to_hub):
        with pytest.raises(ValueError, match=r"team/open is public.*private=False"):
            push("team/open", revision="side")
    assert main(["push", str(saved), "team/open"]) != 0
    repository = hub.repositories["team/open"]
    assert (repository.branches.keys(), repository.files(), repository.large_files) == ({"main"}, {}, {})
    assert main(["push", str(saved), "team/open", "--public", "--license", "mit"]) == 0
    assert "which is public" in capsys.readouterr().err
    assert ModelCard(repository.files()["README.md"].decode()).data.license == "mit"
    assert repository.files()["model.safetensors"] in repository.large_files.values()


def upload(repository, name, text):
    HfApi().upload_file(path_or_fileobj=text.encode(), path_in_repo=name, repo_id=repository)


def test_a_push_keeps_a_readme_that_the_user_wrote_or_edited(hub, saved):
    forecaster = Forecaster.from_pretrained(saved)
    forecaster.push_to_hub("readme")  # under the user's own name
    name = f"{USER}/readme"
    files = hub.repositories[name].files
    forecaster.push_to_hub(name, license="mit")
    assert b"license: mit" in files()["README.md"]
    assert "MODEL_CARD.md" not in files()
    for own in (files()["README.md"].decode() + "One more line.", "# Mine"):
        upload(name, "README.md", own)
        forecaster.push_to_hub(name)
        assert files()["README.md"].decode() == own
        assert b"arxiv.org/abs/2012.07436" in files()["MODEL_CARD.md"]


def test_a_readme_that_arrives_during_a_push_is_not_overwritten(hub, fitted, monkeypatch):
    write_card = pushing.write_card

    def racing(*arguments):
        upload("team/race", "README.md", "# Mine")
        return write_card(*arguments)

    monkeypatch.setattr(pushing, "write_card", racing)
    with pytest.raises(HfHubHTTPError, match="412"):
        fitted.push_to_hub("team/race")
    assert hub.repositories["team/race"].files() == {"README.md": b"# Mine"}


def test_a_push_without_the_plot_deletes_the_old_one_and_no_other_file(hub, saved):
    checkpoint, commit = load_checkpoint(saved), {"revision": None, "commit_message": "m", "parent_commit": None}
    pushing.push(checkpoint, "team/plot", True, None, Figure(figsize=(1, 1)), commit)
    upload("team/plot", "notes.txt", "mine")
    files = hub.repositories["team/plot"].files
    assert "backtest.png" in files()
    pushing.push(checkpoint, "team/plot", True, None, None, commit)
    assert "backtest.png" not in files()
    assert files()["notes.txt"] == b"mine"


def test_a_push_needs_a_token_that_may_write_and_a_known_licence(hub, saved):
    forecaster = Forecaster.from_pretrained(saved)
    for token, status in (("wrong", "401"), (READ_TOKEN, "403")):
        with pytest.raises(HfHubHTTPError, match=status):
            forecaster.push_to_hub("team/guarded", token=token)
    assert "team/guarded" not in hub.repositories
    with pytest.raises(ValueError, match="license"):
        forecaster.push_to_hub("team/guarded", license="mine")
    forecaster.push_to_hub("team/guarded", license="other", create_pr=True)
    repository = hub.repositories["team/guarded"]
    assert (repository.files(), "forecaster.json" in repository.files("refs/pr/1")) == ({}, True)


def test_the_pipeline_loads_from_the_cache_alone(hub, fitted, upcoming):
    fitted.push_to_hub("team/cached")
    expected = transformers.pipeline("time-series-forecasting", "team/cached")(upcoming)
    requests = hub.requests
    offline = transformers.pipeline("time-series-forecasting", "team/cached", local_files_only=True)
    assert_frame_equal(offline(upcoming), expected)
    assert hub.requests == requests
