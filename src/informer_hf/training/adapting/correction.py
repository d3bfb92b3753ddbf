"""The stage that learns the adapter: first its linear draft, then its network."""

import math
from copy import deepcopy
from dataclasses import replace

import numpy as np
from accelerate.utils import broadcast_object_list

from informer_hf.data.schema import Schema
from informer_hf.data.windows import Windows
from informer_hf.model.configuration import InformerConfig
from informer_hf.model.prediction import InformerForPrediction
from informer_hf.training.adapting.evidence import best_supported, damped, effective_size
from informer_hf.training.adapting.job import Job, Learned
from informer_hf.training.adapting.network import TRAINED_PARTS, NetworkRun, losses_of, part_way
from informer_hf.training.adapting.priors import Priors, affordable_windows, for_adapter
from informer_hf.training.adapting.shapes import with_adapter
from informer_hf.training.draft_solver import SolvedDraft, refit_draft
from informer_hf.training.drafting import choose_draft
from informer_hf.training.splits import Examples

TRAINING_WORK, TRAINING_WORK_WITH_COVARIATES, VALIDATION_WORK = 2e6, 4e6, 6e5
DRAFT_SHARES = (0.0, 0.25, 0.5, 0.75)  # an average of two good forecasts is safer than either
REFIT_TOLERANCE = 1.02


def adapter_stage(before: Learned, job: Job, splits: np.ndarray, own: InformerConfig, own_schema: Schema) -> Learned:
    """`own` and `own_schema` are those of the adapter alone, without the pretrained model."""
    everything = Examples.of(job.store, own_schema, own, splits)
    own.default_scale = float(np.quantile(everything.units, 0.1))
    tail = validation_windows(job.examples(before.validated, splits), splits)
    draft = broadcast_object_list([choose_draft(everything.until(splits), everything, tail, own, set())])[0]
    own = draft.choice.applied_to(own)
    model = with_adapter(before.validated, own)
    assert model.adapter is not None
    solved = use_draft(model, draft.solved)
    run = network_run(model, job, splits)

    draft_share = supported_draft_share(model, run, solved)
    model.adapter.draft_share.fill_(draft_share)

    refitted = refit_draft(everything, own, draft.choice, None) if job.options.refit else solved
    learned = network_stage(model, run, solved, refitted)
    recipe = before.recipe | {"draft_share": draft_share, "draft_look_back": own.draft_length} | learned.recipe
    stopped = learned.stopped or before.stopped
    if draft_share == 0 and not learned.recipe["network_share"]:
        return replace(before, recipe=recipe, stopped=stopped)
    earlier = {name: part for name, part in before.final.state_dict().items() if not name.startswith(TRAINED_PARTS)}
    learned.final.load_state_dict(earlier, strict=False)
    return replace(learned, recipe=recipe, stopped=stopped)


def supported_draft_share(model: InformerForPrediction, run: NetworkRun, solved: SolvedDraft) -> float:
    """What both the validation tail and earlier times support. The tail alone may be one unusual year."""
    assert model.adapter is not None
    stride, early = math.ceil(len(run.training) / len(run.validation)), run.examples.until(run.splits)
    in_tail, before_tail = {}, {}
    for share in DRAFT_SHARES:
        model.adapter.draft_share.fill_(share)
        in_tail[share] = damped(losses_of(model, run.validation, run.examples))
        before_tail[share] = damped(losses_of(model, run.training, early, solved, stride))
    best_before_tail = best_supported(before_tail, size=math.inf)  # it only sets a cap, so it needs no margin
    return min(best_supported(in_tail, run.validation_size), best_before_tail)


def use_draft(model: InformerForPrediction, solved: SolvedDraft) -> SolvedDraft:
    assert model.adapter is not None
    model.adapter.draft.weight.copy_(solved.weight)
    return replace(solved, held_out=solved.held_out.to(model.device))


def validation_windows(examples: Examples, splits: np.ndarray) -> Windows:
    return examples.origins_from(splits).at_most(affordable_windows(examples, VALIDATION_WORK))


def network_run(model: InformerForPrediction, job: Job, splits: np.ndarray) -> NetworkRun:
    examples = job.examples(model, splits)
    early, tail = examples.until(splits), validation_windows(examples, splits)
    work = TRAINING_WORK_WITH_COVARIATES if job.schema.roles.covariates else TRAINING_WORK
    if job.options.max_steps == 0:
        work = VALIDATION_WORK
    training = Priors.of(model, early, early.leaning_late(affordable_windows(examples, work)))
    validation = Priors.of(model, examples, tail)
    judged = (training, validation, effective_size(examples, tail))
    return NetworkRun(for_adapter(examples, model), splits, *judged, job.options, job.accelerator, job.started)


def network_stage(
    start: InformerForPrediction, run: NetworkRun, draft: SolvedDraft | None, final_draft: SolvedDraft | None
) -> Learned:
    """`draft` was solved without the validation tail, and `final_draft` with it. None keeps the model's own."""
    share, recipe, stopped = 0.0, {"steps": 0, "refit_steps": 0, "batch_size": run.batch_size}, ""
    trained = start
    if run.steps:
        trained, progress, share = run.select(start, draft)
        recipe["steps"], stopped = progress.best_step, progress.stopped
    validated = part_way(start, trained, share)
    final = deepcopy(validated)
    if final_draft is not None:
        final_draft = use_draft(final, final_draft)
    if share and run.options.refit:
        if final_draft is not None:
            use_draft(trained, final_draft)
        refitted, refit_progress = run.refit(trained, progress, final_draft)
        refitted = part_way(start, refitted, share)
        # It has now seen the tail, so doing worse there means that something went wrong.
        before, after = (losses_of(model, run.validation, run.examples).mean() for model in (final, refitted))
        if broadcast_object_list([bool(after <= REFIT_TOLERANCE * before)])[0]:
            final, recipe["refit_steps"] = refitted, refit_progress.best_step
        stopped = refit_progress.stopped or stopped
    return Learned(validated, final, recipe | {"network_share": share}, stopped)
