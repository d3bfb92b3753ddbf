"""What each command calls and prints. Results go to stdout, and the rest to stderr.

Paths are checked and files are read before torch is imported, so that most mistakes are reported at once.
"""

import json
import re
import sys
import warnings
from argparse import Namespace
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from informer_hf.cli.summary import summary
from informer_hf.data.loading import Declared, describe, forecasting_store, store_and_schema, training_store
from informer_hf.data.roles import Roles
from informer_hf.dates.timestamps import DateOptions
from informer_hf.files.read import ReadOptions, read_file
from informer_hf.files.write import PLOT_SUFFIXES, check_output, csv_text, printable, write_table
from informer_hf.tables.table import Table

if TYPE_CHECKING:
    from informer_hf.forecaster import Forecaster


def forecast(options: Namespace) -> None:
    _check_paths(options)
    table = _read(options.file, options, _roles(options))
    future = _read_future(options, _roles(options))
    if options.aggregate and _total_by(options) and not options.id:  # the model must keep the groups apart
        options.id = store_and_schema(table, Declared.of(**_declared(options)), labels=_total_by(options))[1].ids
    forecaster = _new(options)
    if not options.no_fit:
        _check_before_training(forecaster.declared, table, future, options)
    _write_forecast(_fit(forecaster, table, options), table, future, options)


def inspect(options: Namespace) -> None:
    table = _read(options.file, options, _roles(options))
    store, schema = training_store(table, Declared.of(**_declared(options)))
    facts, columns = summary(table, store, schema)
    if options.json:
        print(json.dumps(facts | {"columns": _records(columns)}, indent=1))
    else:
        print(
            describe(store, schema),
            *(f"{name}: {value}" for name, value in facts.items() if name.endswith(("rows", "steps"))),
            *map(printable, store.cautions),
            sep="\n",
        )
        print(f"\n{_text(columns)}")


def fit(options: Namespace) -> None:
    from informer_hf.checkpoint.card import checked_license
    from informer_hf.checkpoint.format import check_destination

    check_destination(Path(options.output))
    license = checked_license(options.license)
    forecaster, table = _forecaster_and_table(options)
    _fit(forecaster, table, options, options.holdout).save_pretrained(options.output, license=license)
    report = asdict(forecaster.fit_report) if forecaster.fit_report else {}
    print(json.dumps({"model": options.output} | report, indent=1) if options.json else options.output)


def predict(options: Namespace) -> None:
    _check_paths(options)
    forecaster, table = _forecaster_and_table(options)
    _write_forecast(forecaster, table, _read_future(options, forecaster.columns.roles), options)


def backtest(options: Namespace) -> None:
    _check_paths(options)
    forecaster, table = _forecaster_and_table(options)
    windows = options.windows
    if options.model is None and not options.no_fit:
        from informer_hf.evaluation.backtest import check_windows_fit, holdout_for, windows_that_fit
        from informer_hf.training.splits import steps_needed

        store, horizon = training_store(table, forecaster.declared)[0], options.horizon
        windows = windows or windows_that_fit(store.lengths.max() - steps_needed(horizon), horizon, options.stride)
        check_windows_fit(store, horizon, windows, options.stride)
        _fit(forecaster, table, options, holdout_for(horizon, windows, options.stride))
    report = forecaster.backtest(table, windows, options.stride, options.quantiles, align=options.align or "calendar")
    if options.output:
        write_table(report.forecasts, options.output)
    if options.plot:
        report.plot(options.plot, series=options.plot_series)
    print(report.metrics.to_json(orient="index", indent=1) if options.json else _text(report.metrics.reset_index()))


def explain(options: Namespace) -> None:
    _check_paths(options)
    forecaster, table = _forecaster_and_table(options)
    future = _read_future(options, _roles(options) if options.model is None else forecaster.columns.roles)
    if options.model is None:
        _fit(forecaster, table, options)
    found = forecaster.explain(table, future, options.windows)
    if options.output:
        write_table(found.effects, options.output)
    if options.plot:
        found.plot(options.plot)
    if options.json:
        facts = {"importance": found.importance.to_dict(), "ignored": found.ignored}
        print(json.dumps(facts | {"effects": _records(found.effects)}, indent=1))
    else:
        print(found)


def score(options: Namespace) -> None:
    from informer_hf.evaluation.grading import WrittenForecast, grade

    if options.output:
        check_output(options.output, [options.forecast, options.file])
    written = WrittenForecast.of(options.forecast)
    declared = written.declared(options.freq, options.aggregate, options.absent)
    actuals = _read(options.file, options, declared.roles, str(declared.frequency or ""))
    report = grade(written, actuals, declared)
    if options.output:
        write_table(report.by_series, options.output)
    if options.json:
        facts = {"metrics": json.loads(report.metrics.to_json()), "interval": report.interval, "notes": report.notes}
        print(json.dumps(facts | {"by_series": _records(report.by_series)}, indent=1))
    else:
        print(report)


def diagnose(options: Namespace) -> None:
    _check_paths(options)
    forecaster, table = _forecaster_and_table(options)
    found = forecaster.diagnose(table)
    if options.plot:
        found.plot(options.plot)
    verdict = {"sparse_is_safe": found.sparse_is_safe, "recommendation": found.recommendation}
    print(
        json.dumps(verdict | {"heads": _records(found.heads), "sweep": _records(found.sweep)}, indent=1)
        if options.json
        else found
    )


def push(options: Namespace) -> None:
    from informer_hf.forecaster import Forecaster

    forecaster = Forecaster.from_pretrained(options.model)
    commit = forecaster.push_to_hub(
        options.repository, private=not options.public, revision=options.revision, license=options.license
    )
    print(json.dumps({"commit": commit}) if options.json else commit)


def export(options: Namespace) -> None:
    from informer_hf.checkpoint.format import STATE, load_checkpoint
    from informer_hf.checkpoint.opening import find_folder
    from informer_hf.integrations.exports import export_built_in, export_onnx
    from informer_hf.model.prediction import InformerForPrediction

    folder = find_folder(options.model, revision=options.revision)
    if Path(options.output).resolve() == folder.resolve():
        raise ValueError(f"The output {options.output!r} would overwrite the model. Choose another name.")
    model = (
        load_checkpoint(folder).model if (folder / STATE).exists() else InformerForPrediction.from_pretrained(folder)
    )
    to_onnx = options.format == "onnx" if options.format else options.output.lower().endswith(".onnx")
    (export_onnx if to_onnx else export_built_in)(model, options.output)
    print(json.dumps({"output": options.output}) if options.json else options.output)


def pretrain(options: Namespace) -> None:
    from accelerate import PartialState

    from informer_hf.checkpoint import hub
    from informer_hf.checkpoint.format import Checkpoint, check_destination
    from informer_hf.pretraining import run

    check_destination(Path(options.output))
    given = {name: getattr(options, name) for name in ("steps", "batch_size", "seed")}
    settings = run.Pretraining(**{name: value for name, value in given.items() if value is not None})
    model = run.initial_model(settings.seed)
    run.pretrain(model, settings, options.checkpoint_dir, options.mixed_precision)
    if PartialState().is_main_process:
        hub.save(Checkpoint(model, Declared(Roles()), pretraining=asdict(settings)), Path(options.output))
        print(json.dumps({"model": options.output}) if options.json else options.output)


def _check_paths(options: Namespace) -> None:
    inputs = [path for path in (options.file, getattr(options, "future", None)) if path]
    if getattr(options, "output", None):
        check_output(options.output, inputs)
    if getattr(options, "plot_series", None) and not options.plot:
        raise ValueError("--plot-series chooses what --plot draws. Give --plot too.")
    if options.plot:
        check_output(options.plot, inputs, PLOT_SUFFIXES)


def _check_before_training(declared: Declared, table: Table, future: Table | None, options: Namespace) -> None:
    """A gap in the future, or a total that cannot be taken, should not cost a whole training."""
    from informer_hf.inference.total_periods import Periods

    if options.known or _wants_totals(options):
        store, schema = store_and_schema(table, declared, labels=_total_by(options))
        Periods.around_end(store, options.horizon, options.total_period)
    if options.known:
        forecasting_store(table, schema, options.horizon, future, needs_every_series=options.align == "series")


def _wants_totals(options: Namespace) -> bool:
    return options.total_by is not None or options.total_period is not None


def _total_by(options: Namespace) -> list[str]:
    return [name for name in options.total_by or [] if name is not None]


def _read(path: str, options: Namespace, roles: Roles, freq: str = "") -> Table:
    dates = DateOptions(options.dayfirst, options.date_format, freq or getattr(options, "freq", None))
    given = {name: getattr(options, name) for name in ("decimal", "sheet", "encoding", "separator")}
    measured = [*roles.targets, *roles.covariates]
    table = read_file(
        path, ReadOptions(roles.time, roles.ids, dates, missing_values=options.missing, measured=measured, **given)
    )
    print(f"Read {Path(path).name}: {table.reading}.", file=sys.stderr)
    return table


def _read_future(options: Namespace, roles: Roles) -> Table | None:
    if options.future and not roles.known:
        raise ValueError("--future holds known covariates, but the model has none. Name them with --known.")
    return _read(options.future, options, replace(roles, ids=None)) if options.future else None


def _declared(options: Namespace) -> dict[str, Any]:
    columns = {"target": options.target, "timestamp_column": options.timestamp, "id_column": options.id}
    covariates = {f"{kind}_covariates": getattr(options, kind) for kind in ("known", "past", "static")}
    others = ("freq", "aggregate", "absent", "holidays", "categorical")
    return columns | covariates | {name: getattr(options, name) for name in others}


def _model_options(options: Namespace) -> dict[str, Any]:
    return {"config": dict(options.config), "joint": options.joint, "bounds": options.bounds, "preset": options.preset}


def _roles(options: Namespace) -> Roles:
    return Declared.of(**_declared(options)).roles


def _new(options: Namespace) -> Forecaster:
    if options.horizon is None:
        raise ValueError("Say how many steps to forecast, with --horizon N.")
    from informer_hf.forecaster import Forecaster

    if options.no_fit:
        if options.config or options.joint or options.preset:
            raise ValueError("--no-fit takes the pretrained model as it is. Leave out --config, --joint and --preset.")
        return Forecaster.pretrained(options.horizon, bounds=options.bounds, **_declared(options))
    return Forecaster(options.horizon, **_model_options(options), **_declared(options))


def _forecaster_and_table(options: Namespace) -> tuple[Forecaster, Table]:
    if options.model is None:
        table = _read(options.file, options, _roles(options))
        return _new(options), table
    if "config" in options and any((_declared(options) | _model_options(options)).values()):
        raise ValueError("A saved model knows its columns, frequency and config. Leave those options out.")
    from informer_hf.forecaster import Forecaster

    forecaster = Forecaster.from_pretrained(options.model, revision=options.revision)
    if "config" in options and options.horizon not in (None, forecaster.prediction_length):
        raise ValueError(f"The saved model's horizon is {forecaster.prediction_length}. Leave --horizon out.")
    roles, frequency = forecaster.columns.roles, forecaster.columns.frequency
    return forecaster, _read(options.file, options, roles, str(frequency or ""))


def _fit(forecaster: Forecaster, table: Table, options: Namespace, holdout: int = 0) -> Forecaster:
    if options.no_fit:
        return forecaster
    from informer_hf.training.options import default_accelerator

    accelerator = default_accelerator(mixed_precision=options.mixed_precision) if options.mixed_precision else None
    running = {"seed": options.seed, "checkpoint_dir": options.checkpoint_dir, "accelerator": accelerator}
    forecaster.fit(table, holdout, options.max_steps, options.time_limit, align=options.align or "calendar", **running)
    for note in forecaster.fit_report.notes if forecaster.fit_report else ():
        warnings.filterwarnings("ignore", re.escape(note))  # the report has just given it
    return forecaster


def _write_forecast(forecaster: Forecaster, table: Table, future: Table | None, options: Namespace) -> None:
    predict: Callable[..., pd.DataFrame]
    plot: Callable[..., object]
    asked: dict[str, Any] = {"prediction_length": options.horizon}
    if _wants_totals(options):
        asked |= {"by": _total_by(options), "period": options.total_period}
        predict, plot = forecaster.predict_totals, forecaster.plot_totals
    else:
        asked |= {"align": options.align}
        predict, plot = forecaster.predict, forecaster.plot
    rows = predict(table, future, quantile_levels=options.quantiles, **asked)
    if options.output:
        write_table(rows, options.output)
        print(f"Wrote {len(rows):,} rows to {options.output}.", file=sys.stderr)
    if options.plot:
        with warnings.catch_warnings(action="ignore"):  # the forecast has given the same ones
            plot(table, future, path=options.plot, series=options.plot_series, **asked)
    if options.json:
        print(_json(rows))
    elif not options.output:
        text = csv_text(rows)
        sys.stdout.write(printable(text) if sys.stdout.isatty() else text)


def _json(table: pd.DataFrame) -> str:
    dated = table.astype({name: str for name, dtype in table.dtypes.items() if dtype.kind == "M"})
    return dated.to_json(orient="records", double_precision=15)


def _records(table: pd.DataFrame) -> Any:
    return json.loads(_json(table))


def _text(table: pd.DataFrame) -> str:
    return printable(table.to_string(index=False, float_format="{:.4g}".format, na_rep=""))
