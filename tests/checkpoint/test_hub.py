"""The real huggingface_hub client, against a Hub on loopback."""

import pytest
import transformers
from builders import small_model
from huggingface_hub import ModelCard
from pandas.testing import assert_frame_equal
from torch.testing import assert_close

from informer_hf import Forecaster, InformerForPrediction, InformerModel
from informer_hf.cli.main import main


def test_a_forecaster_goes_up_privately_in_one_commit_and_comes_back(hub, fitted, upcoming, tmp_path, capsys):
    fitted.push_to_hub("team/sales")
    assert "series ids" in capsys.readouterr().err
    assert hub.repositories["team/sales"].private
    assert len(hub.repositories["team/sales"].commits) == 2  # the empty one, and ours
    with pytest.raises(OSError, match=r"404|not found|Not Found"):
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
    tuned.push_to_hub("team/base", revision="tuned")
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
