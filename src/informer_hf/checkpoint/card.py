"""The model card. It holds names, shapes and scale-free scores, and no value from the data."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from huggingface_hub import EvalResult, ModelCardData

from informer_hf.checkpoint.format import Checkpoint
from informer_hf.data.schema import Schema
from informer_hf.training.report import BASELINES, compared

if TYPE_CHECKING:
    from matplotlib.figure import Figure

README, SECOND_CARD, PLOT = CARD_FILES = "README.md", "MODEL_CARD.md", "backtest.png"
# The mark ends in a checksum of the rest of the card. The first release's has none.
MARK = "<!-- Written by informer-hf, and rewritten at each save until you edit it. {} -->"
ANY_MARK = re.compile(r"<!-- Written by informer-hf, and rewritten at each save[^>]*?( [0-9a-f]{12})? -->")
PLOT_LINK, PLOT_MARK = f"![Backtest]({PLOT})", "A model card's plot, by informer-hf"
CARD_METRICS = ["MASE", "WQL", "sMAPE", "coverage"]
LISTED_NAMES = 30


def checked_license(name: str | None) -> str | None:
    if name is not None and not (isinstance(name, str) and re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9.+-]*", name)):
        raise ValueError(f"license (--license) must be one of the Hub's ids, such as 'mit' or 'other', not {name!r}.")
    return name and name.lower()


def write_card(
    checkpoint: Checkpoint, staged: Path, existing: Path, figure: Figure | None, repo_id: str | None = None
) -> list[str]:
    """Stages the card beside any that the user wrote in `existing`. Returns our files there that are out of date."""
    cards = {name: _text(existing / name) for name in (README, SECOND_CARD)}
    ours = [name for name, text in cards.items() if text is None or _is_ours(text)]
    if ours:
        (staged / ours[0]).write_bytes(model_card(checkpoint, repo_id, figure is not None).encode())
    outdated = [name for name in ours[1:] if cards[name] is not None]
    if figure is not None:
        figure.savefig(staged / PLOT, metadata={"Comment": PLOT_MARK})
    elif (existing / PLOT).is_file():
        was_shown = any(text and ANY_MARK.search(text) and PLOT_LINK in text for text in cards.values())
        if was_shown or PLOT_MARK.encode() in (existing / PLOT).read_bytes():
            outdated.append(PLOT)
    return outdated


def _text(file: Path) -> str | None:
    return file.read_text(encoding="utf-8", errors="replace") if file.exists() else None


def _is_ours(card: str) -> bool:
    mark = ANY_MARK.search(card)
    if mark is None:
        return not card.strip()
    return mark[1] is None or mark[1].strip() == _checksum(card.replace(mark[0], ""))


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def model_card(checkpoint: Checkpoint, repo_id: str | None = None, with_plot: bool = False) -> str:
    columns, report = checkpoint.columns, checkpoint.report
    source, metrics = _metrics(checkpoint)
    if isinstance(columns, Schema):
        sections = _fitted_sections(checkpoint, columns, repo_id)
    else:
        sections = _general_sections(checkpoint, repo_id)
    if metrics:
        sections += _score_sections(checkpoint, source, metrics)
    if with_plot:
        sections.append(PLOT_LINK)
    if report:
        sections += ["## Settings of the fit", _table(["", "value"], report.recipe.items())]
    limits = _FITTED_LIMITS if isinstance(columns, Schema) else _GENERAL_LIMITS
    if report and report.has_skill is False:
        limits = "- **On validation it did not clearly beat repeating the last season.**\n" + limits
    license = _license(checkpoint)
    terms = f"The weights are under the licence {_cell(license)}." if license else _NO_LICENCE
    sections += ["## Limits", limits, "## Licence", terms, "## The paper", _PAPER]
    head, body = (
        f"---\n{_metadata(checkpoint, repo_id, source, metrics).to_yaml()}\n---\n",
        "\n\n".join(["", *sections]),
    )
    return head + MARK.format(_checksum(head + body)) + body


def _general_sections(checkpoint: Checkpoint, repo_id: str | None) -> list[str]:
    model = checkpoint.model
    sections = [
        "# Pretrained Informer",
        "This model forecasts time series, with intervals and with no training: series of any frequency, from one "
        f"value up and with gaps. It has {model.num_parameters():,} weights, and reads the last "
        f"{model.config.context_length:,} steps.",
        *_use(repo_id, ", prediction_length=12"),
    ]
    if checkpoint.pretraining:
        sections += ["## Pretraining", _SYNTHETIC, _table(["", "value"], checkpoint.pretraining.items())]
    return sections


def _fitted_sections(checkpoint: Checkpoint, schema: Schema, repo_id: str | None) -> list[str]:
    roles, report, config = schema.roles, checkpoint.report, checkpoint.model.config
    data = {
        "horizon": config.prediction_length,
        "frequency": str(schema.frequency),
        **(report.data if report else {}),
        "time column": schema.time_name,
        "id columns": schema.ids,
        "target columns": roles.targets,
        "known covariates": roles.known,
        "past covariates": roles.past,
        "static covariates": roles.static,
        "holidays": schema.holidays,
    }
    each = f" for each {_cell(schema.ids)}" if schema.ids else ""
    result = "a mean and quantiles, which say how sure it is" if config.head_class.has_intervals else "one value"
    purpose = (
        f"This model forecasts {_cell(roles.targets)}{each}, {config.prediction_length} steps ahead at the frequency "
        f"{_cell(str(schema.frequency))}. For each step it gives {result}."
    )
    needs = "The history needs the columns below."
    if roles.known:
        needs += " The future holds the known covariates over the horizon."
    return [
        "# Informer forecaster",
        f"{purpose} {_origin(checkpoint)}",
        *_use(repo_id, ', future="future.csv"' if roles.known else ""),
        needs,
        "## Data",
        _table(["", "value"], [(name, value) for name, value in data.items() if value]),
    ]


def _origin(checkpoint: Checkpoint) -> str:
    if checkpoint.base_model:
        return f"It was fine-tuned from the model {_cell(checkpoint.base_model)}."
    if checkpoint.model.config.mixes_drafts:
        return "Its base model is the pretrained Informer that ships with `informer-hf`, which saw only synthetic data."
    if checkpoint.preset:
        return "It is Informer as the paper describes it, trained from scratch."
    return "It does not build on the pretrained model."


def _use(repo_id: str | None, arguments: str) -> list[str]:
    return [
        "## Use",
        "With the Python package `informer-hf`:",
        "```python\nfrom informer_hf import Forecaster\n\n"
        f'forecaster = Forecaster.from_pretrained("{repo_id or "."}")\n'
        f'forecast = forecaster.predict("history.csv"{arguments})\n```',
    ]


def _score_sections(checkpoint: Checkpoint, source: str, metrics: dict[str, dict[str, Any]]) -> list[str]:
    own = next(iter(metrics.values()))
    names = [name for name in own if name != "coverage" or checkpoint.model.config.head_class.has_intervals]
    sentences = [_SOURCES[source]]
    for method, words in BASELINES.items():
        if own["MASE"] is not None and metrics.get(method, {}).get("MASE"):
            sentences.append(f"Its error was {compared(own['MASE'] / metrics[method]['MASE'], words)}.")
    if "coverage" in names and own["coverage"] is not None:
        sentences.append(f"Its 80% interval held {own['coverage']:.0%} of the true values.")
    rows = [(method, *(scores.get(name) for name in names)) for method, scores in metrics.items()]
    meanings = "\n".join(f"- **{name}** {_MEANINGS[name]}" for name in names if name in _MEANINGS)
    return [f"## Scores from {source}", " ".join(sentences), _table(["method", *names], rows), meanings]


_SYNTHETIC = "`informer-hf pretrain` trained it on synthetic series alone, from the package's seeded generator."
_GENERAL_LIMITS = """\
- It sees one series at a time, with no dates, covariates or holidays. `Forecaster.fit` learns those from a table.
- Backtest it before you rely on it: its intervals cannot foresee what the history gives no hint of."""
_FITTED_LIMITS = """\
- It was fitted to one data set at one frequency. Backtest it before you rely on it for other series.
- Its intervals reflect past errors, and cannot foresee a change of regime.
- `forecaster.json` holds the series ids, the category names, and each covariate's mean and spread."""
_SOURCES = {
    "a backtest": "It forecast stretches of the data that it was not trained on.",
    "validation": "These are no backtest: the same steps guided the fit, so they flatter it a little.",
}
_MEANINGS = {
    "MASE": "is the mean absolute error, in units of each series' usual change over one season. Lower is better.",
    "WQL": "is the error of the quantiles, as a share of the true values. Lower is better.",
    "sMAPE": "is the mean error relative to the size of each value, from 0 to 2. Lower is better.",
    "coverage": "is the share of the true values inside the 80% interval. The aim is 0.8.",
}
_NO_LICENCE = "The author has not named a licence for these weights."
_PAPER = """\
The network follows [Informer: Beyond Efficient Transformer for Long Sequence Time-Series Forecasting]\
(https://arxiv.org/abs/2012.07436), by Zhou et al. (AAAI 2021).

```bibtex
@inproceedings{zhou2021informer,
  title     = {Informer: Beyond Efficient Transformer for Long Sequence Time-Series Forecasting},
  author    = {Haoyi Zhou and Shanghang Zhang and Jieqi Peng and Shuai Zhang and Jianxin Li and Hui Xiong
               and Wancai Zhang},
  booktitle = {Proceedings of the AAAI Conference on Artificial Intelligence},
  year      = {2021}
}
```
"""


def _license(checkpoint: Checkpoint) -> str | None:
    """Weights that come from the package's pretraining alone are under the package's licence."""
    is_ours = bool(checkpoint.pretraining) and not isinstance(checkpoint.columns, Schema)
    return checkpoint.license or ("apache-2.0" if is_ours else None)


def _metrics(checkpoint: Checkpoint) -> tuple[str, dict[str, dict[str, Any]]]:
    if checkpoint.backtest:
        return "a backtest", checkpoint.backtest
    report = checkpoint.report
    if report is None:
        return "validation", {}
    metrics: dict[str, dict[str, Any]] = {method: {"MASE": error} for method, error in report.validation.items()}
    if report.coverage is not None and "model" in metrics:
        metrics["model"]["coverage"] = report.coverage
    return "validation", metrics


def _metadata(
    checkpoint: Checkpoint, repo_id: str | None, source: str, metrics: dict[str, dict[str, Any]]
) -> ModelCardData:
    results = [
        EvalResult(
            "time-series-forecasting",
            "custom",
            f"the training data ({source})",
            name.lower(),
            round(value, 4),
            metric_name=name,
        )
        for name, value in next(iter(metrics.values()), {}).items()
        if value is not None
    ]
    return ModelCardData(
        model_name=repo_id or "informer-forecaster",
        library_name="informer-hf",
        pipeline_tag="time-series-forecasting",
        tags=["informer", "time-series", "forecasting"],
        license=_license(checkpoint),
        base_model=checkpoint.base_model,
        eval_results=results or None,
    )


def _table(header: list[str], rows: Iterable[tuple[Any, ...]]) -> str:
    cells = (list(map(_cell, (row[0].replace("_", " "), *row[1:]))) for row in rows)
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *cells])


def _cell(value: Any) -> str:
    if isinstance(value, list):
        listed, unlisted = ", ".join(map(_cell, value[:LISTED_NAMES])), len(value) - LISTED_NAMES
        return f"{listed} and {unlisted} more" if unlisted > 0 else listed
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, int):
        return str(value)
    # As character references, a user's punctuation cannot become markup, a link or a table cell.
    return re.sub(r"[^\w -]|(?<![^\W_])_|_(?![^\W_])", lambda found: f"&#{ord(found[0])};", str(value))
