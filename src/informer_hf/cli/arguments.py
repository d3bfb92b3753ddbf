"""The command line's arguments. Nothing slow is imported until they have been parsed."""

import argparse
import json
from typing import Any, NoReturn

from informer_hf import __version__

EXAMPLES = """examples:
  informer-hf forecast sales.csv --horizon 28 -o forecast.csv --plot forecast.png
  informer-hf forecast sales.csv --horizon 28 --no-fit
  informer-hf forecast orders.csv --horizon 92 --freq D --aggregate sum --id region --total-period MS
  informer-hf backtest sales.csv --horizon 28 --id store --target sales --known promo
  informer-hf fit sales.csv --horizon 28 -o model && informer-hf predict model sales.csv
  informer-hf score forecast.csv actuals.csv"""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}. See '{self.prog} --help'.\n")


def parser() -> Parser:
    top = Parser(
        prog="informer-hf",
        description="Probabilistic forecasts from a table, with Informer.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    top.add_argument("--version", action="version", version=__version__)
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *parts: Any) -> argparse.ArgumentParser:
        sub = commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.", allow_abbrev=False
        )
        for add in parts:
            add(sub)
        sub.add_argument("--json", action="store_true", help="print the result as JSON")
        return sub

    forecast = command(
        "forecast", "train on a file and forecast its future", _file, _training, _columns, _forecasts, _future, _totals
    )
    command("inspect", "show how a file is read, without training", _file, _columns)
    fit = command("fit", "train on a file and save the model", _file, _training, _columns, _hub)
    fit.add_argument("-o", "--output", required=True, metavar="FOLDER", help="where to save the model")
    fit.add_argument("--from", dest="model", metavar="MODEL", help="continue from this folder or Hub repository")
    fit.add_argument("--holdout", type=_whole(0), default=0, metavar="N", help="leave out the last N steps")
    predict = command("predict", "forecast with a saved model", _model, _file, _forecasts, _future, _totals, _hub)
    predict.add_argument("--horizon", type=_whole(1), metavar="N", help="default: the saved model's")
    _align(predict)
    backtest = command(
        "backtest", "score forecasts of a file's last windows", _file, _training, _columns, _forecasts, _hub
    )
    backtest.add_argument(
        "--windows", type=_whole(1), metavar="N", help="how many forecasts (default: 5, or all that fit)"
    )
    backtest.add_argument("--stride", type=_whole(1), metavar="N", help="steps between them (default: the horizon)")
    backtest.add_argument("--model", help="score this saved model, instead of fitting on what precedes the windows")
    explain = command("explain", "show what drives the forecast", _model_or_file, _training, _columns, _future, _hub)
    explain.add_argument("--windows", type=_whole(1), default=256, metavar="N", help="recent forecasts (default: 256)")
    explain.add_argument("-o", "--output", metavar="OUT", help="write the effects on the coming forecast to this table")
    explain.add_argument("--plot", metavar="PNG", help="draw the importances and the effects")
    score = command("score", "grade an earlier forecast against what came to pass", _forecast_and_actuals, _steps)
    score.add_argument("-o", "--output", metavar="OUT", help="write the scores of all series to this table")
    for trains in (forecast, fit, backtest, explain):
        trains.add_argument("--no-fit", action="store_true", help="use the pretrained model as it is")
    diagnose = command("diagnose", "check whether sparse attention is safe on a file", _model, _file, _hub)
    diagnose.add_argument("--plot", metavar="PNG", help="draw the attention map, the scores and the sweep")
    push = command("push", "upload a saved model, with its series ids, to the Hugging Face Hub", _model, _hub)
    push.add_argument("repository", help="such as name/model; a new one is private")
    push.add_argument("--public", action="store_true", help="allow a public repository, and make a new one public")
    for saves in (fit, push):
        saves.add_argument("--license", metavar="ID", help="the licence on the model card, such as mit or apache-2.0")
    export = command("export", "convert a saved model to ONNX or to transformers' own Informer", _model, _hub)
    export.add_argument("-o", "--output", required=True, metavar="OUT", help="a .onnx file, or a folder")
    export.add_argument("--format", choices=["onnx", "transformers"], help="default: onnx if OUT ends in .onnx")
    command("pretrain", "train the pretrained model anew, on synthetic series", _pretraining)
    return top


def _model(command: argparse.ArgumentParser) -> None:
    command.add_argument("model", help="a saved model's folder, or its Hub repository id")


def _hub(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("the Hub (log in with `hf auth login`, or set HF_TOKEN)").add_argument
    add("--revision", help="a branch, tag or commit")


def _file(command: argparse.ArgumentParser) -> None:
    command.add_argument("file", help="CSV, TSV, Parquet, xlsx, JSON Lines or .tsf")
    _reading(command)


def _model_or_file(command: argparse.ArgumentParser) -> None:
    command.add_argument("model", nargs="?", help="a saved model; without one, a model is fitted to the file")
    _file(command)


def _forecast_and_actuals(command: argparse.ArgumentParser) -> None:
    command.add_argument("forecast", help="a table that `forecast` or `predict` wrote")
    command.add_argument("file", metavar="actuals", help="what came to pass, with the same ids, time and targets")
    _reading(command)


def _reading(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("reading the file (decided from its contents unless given)")
    order = group.add_mutually_exclusive_group()
    order.add_argument("--dayfirst", action="store_const", const=True, help="01/02/2024 is 1 February")
    order.add_argument("--monthfirst", dest="dayfirst", action="store_const", const=False, help="it is January 2")
    group.add_argument("--date-format", metavar="FORMAT", help="such as %%d.%%m.%%Y")
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, . or ,")
    group.add_argument("--missing", action="append", default=[], metavar="VALUE", help="a value that means none")
    group.add_argument("--separator", metavar="CHARACTER", help="what separates the columns")
    group.add_argument("--encoding", metavar="NAME", help="of text that is not UTF-8, such as cp1252")
    group.add_argument("--sheet", metavar="NAME", help="which sheet of a workbook")


def _columns(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("columns (repeat an option to name several)").add_argument
    for name, meaning in {
        "--target": "what to forecast (default: every column of numbers that has no other role)",
        "--timestamp": "the time, or a part of it (default: inferred)",
        "--id": "what tells the series apart (default: inferred)",
        "--known": "a covariate known in advance, such as a promotion",
        "--past": "a covariate known only up to now",
        "--static": "a covariate that is constant within a series",
        "--categorical": "one of those covariates whose numbers are codes, not amounts",
    }.items():
        add(name, action="append", metavar="COL", help=meaning)
    add("--holidays", metavar="COUNTRY", help="use public holidays, such as US or GB-ENG")
    _steps(command)


def _steps(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("from rows to steps").add_argument
    add("--freq", help="such as 15min, h, D, B, W or MS (default: inferred)")
    add("--aggregate", choices=["sum", "count", "mean", "last"], help="how to combine rows that share a step")
    add("--absent", choices=["zero", "gap"], help="a step with no row (default: zero for summed events, else a gap)")


def _align(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--align",
        choices=["calendar", "series"],
        help="whether holdouts and forecasts go by the table's last date (default) or by each series' own",
    )


def _totals(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("totals, in place of each series' steps").add_argument
    add("--total-by", action="append", nargs="?", metavar="COL", help="sum the series by this column; alone, sum all")
    add("--total-period", metavar="ALIAS", help="sum over periods such as W, MS or QS, or over the whole 'horizon'")


def _training(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("training").add_argument
    add("--horizon", type=_whole(1), metavar="N", help="how many steps to forecast (needed for a new model)")
    add("--max-steps", type=_whole(0), metavar="N", help="training steps (default: from the data's size)")
    add("--time-limit", type=float, metavar="SECONDS", help="stop training after about this long")
    add("--seed", type=_whole(0), default=0, metavar="N", help="the same seed gives the same model (default: 0)")
    add("--bounds", type=_bounds, metavar="LOW,HIGH", help="limits of the forecasts, such as 0,100 or ,100")
    _align(command)
    add("--preset", choices=["paper"], help="train Informer as published, with no pretraining, draft or patches")
    add("--joint", action="store_true", help="model several targets jointly, not as separate series")
    add(
        "--config", type=_setting, action="append", default=[], metavar="NAME=VALUE", help="set an InformerConfig field"
    )
    add("--mixed-precision", choices=["bf16", "fp16"], help="train in reduced precision")
    add("--checkpoint-dir", metavar="FOLDER", help="keep progress here, and resume from it")


def _pretraining(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("-o", "--output", required=True, metavar="FOLDER", help="where to save the model")
    add("--steps", type=_whole(1), metavar="N", help="default, like the next two: as for the weights that ship")
    add("--batch-size", type=_whole(1), metavar="N", help="windows in a step, over all processes")
    add("--seed", type=_whole(0), metavar="N", help="of the series and the initial weights")
    add("--mixed-precision", choices=["bf16", "fp16"], help="train in reduced precision")
    add("--checkpoint-dir", metavar="FOLDER", help="keep progress here, and resume from it")


def _forecasts(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("forecasts").add_argument
    add("-o", "--output", metavar="OUT", help="write them to a .csv, .tsv, .parquet or .xlsx file")
    add("--plot", metavar="PNG", help="draw the first few series (.png, .svg or .pdf)")
    add("--plot-series", action="append", metavar="ID", help="draw this one instead; join several ids with commas")
    add("--quantiles", type=_levels, default=[0.1, 0.5, 0.9], metavar="LEVELS", help="default: 0.1,0.5,0.9")


def _future(command: argparse.ArgumentParser) -> None:
    command.add_argument("--future", metavar="FILE", help="the known covariates over the horizon")


def _whole(least: int) -> Any:
    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"expected a whole number, {least} or more, not {text!r}")
        return int(text)

    return parse


def _levels(text: str) -> list[float]:
    try:
        levels = [float(part) for part in text.split(",")]
    except ValueError:
        levels = [0.0]
    if not all(0 < level < 1 for level in levels):
        raise argparse.ArgumentTypeError(f"expected levels between 0 and 1, such as 0.1,0.5,0.9, not {text!r}")
    return levels


def _bounds(text: str) -> tuple[float | None, ...]:
    try:
        return tuple(float(end) if end.strip() else None for end in text.split(","))
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected LOW,HIGH, such as 0,100, not {text!r}") from None


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, such as d_model=128, not {text!r}")
    try:
        return name, json.loads(value.lower())
    except ValueError:
        return name, value
