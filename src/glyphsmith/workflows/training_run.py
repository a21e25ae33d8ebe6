"""A whole run: check the data, derive a plan, train, export, and report on the exported file."""

from contextlib import closing
from pathlib import Path

import numpy as np
import torch

from glyphsmith.data.charsets import is_named
from glyphsmith.data.sample import Problem
from glyphsmith.data.splitting import Split
from glyphsmith.exporting.parity import write_model
from glyphsmith.files import write_whole
from glyphsmith.images.loading import Pixels
from glyphsmith.messages import count, log
from glyphsmith.nets.bases import is_path, load_base
from glyphsmith.nets.network import Network
from glyphsmith.nets.transfer import transfer
from glyphsmith.reading.reader import Reader
from glyphsmith.reports import advice
from glyphsmith.reports.evaluation import read_samples
from glyphsmith.reports.page import render_report
from glyphsmith.reports.summary import Summary
from glyphsmith.settings.config import config_text
from glyphsmith.settings.schema import FROM_NOTHING, Settings
from glyphsmith.text.metrics import score
from glyphsmith.training.batches import Batches, Crops
from glyphsmith.training.derive import Plan, derive_plan
from glyphsmith.training.devices import choose_device
from glyphsmith.training.loop import Outcome, Trainer
from glyphsmith.workflows.briefing import brief
from glyphsmith.workflows.display import Display, showing_messages
from glyphsmith.workflows.recording import Recorder
from glyphsmith.workflows.run_folder import RunFolder
from glyphsmith.workflows.training_data import load_data

_PROBES = 16
# A training loss for each character below this means that the training crops are read almost without fault.
_MEMORISED_LOSS = 0.3


def run_training(settings: Settings, folder: RunFolder, progress: bool) -> Summary:
    # The seed must not leak into the caller's own use of torch.
    with showing_messages(progress) as console, torch.random.fork_rng(devices=[]):
        device = choose_device(settings.device, settings.precision)
        split, found = load_data(settings)
        base = load_base(settings.base)
        plan = derive_plan(settings, split, base, device)
        torch.manual_seed(plan.seed)
        network = Network(plan.spec)
        change = transfer(base.network, network) if base else None

        # Only now, when nothing is left to refuse, is an earlier run in this folder given up.
        folder.start(config_text(_with_absolute_paths(plan.resolve(settings))))
        with folder.keeping_log():
            warnings = brief(settings, plan, split, found, change)
            train, valid = (Crops(samples, plan.spec.preprocessing) for samples in (split.train, split.valid))
            probes = _probes(valid)
            try:
                with (
                    closing(Batches(train, plan, held_out=split.valid)) as batches,
                    Display(console, valid.labels) as display,
                    closing(Recorder(folder, probes)) as recorder,
                ):
                    outcome = Trainer(network, plan, batches, valid, [recorder, display]).run()
            except BaseException:
                if folder.best_checkpoint.exists():
                    log.warning("The best model so far is saved. `glyphsmith export` on %s writes it.", folder.path)
                raise
            write_model(outcome.network, probes, folder.model)
            if batches.problems:
                warnings.append(f"Left out {count(len(batches.problems), 'more row')} as training met them.")
                log.warning("%s", warnings[-1])
            return _report(settings, plan, split, outcome, folder, [*found.problems, *batches.problems], warnings)


def _with_absolute_paths(settings: Settings) -> Settings:
    """So that config.yaml repeats the run from any folder."""
    charset = settings.charset
    return settings.model_copy(
        update={
            "data": tuple(path.resolve() for path in settings.data),
            "valid": tuple(path.resolve() for path in settings.valid),
            "images": settings.images and settings.images.resolve(),
            "charset": charset if not charset or is_named(charset) else str(Path(charset).resolve()),
            "synth_fonts": tuple(path.resolve() for path in settings.synth_fonts),
            "synth_words": settings.synth_words and settings.synth_words.resolve(),
            "synth_text": settings.synth_text and settings.synth_text.resolve(),
            "base": str(Path(settings.base).resolve()) if is_path(settings.base) else settings.base,
        }
    )


def _probes(valid: Crops) -> list[Pixels]:
    """Real crops for the export check, from the narrowest to the widest."""
    by_width = np.argsort(valid.widths, kind="stable")
    return [valid[int(by_width[rank])] for rank in np.unique(np.linspace(0, len(valid) - 1, _PROBES).astype(int))]


def _report(
    settings: Settings,
    plan: Plan,
    split: Split,
    outcome: Outcome,
    folder: RunFolder,
    problems: list[Problem],
    earlier_warnings: list[str],
) -> Summary:
    samples = [item.sample for item in split.valid]
    readings = list(read_samples(Reader(folder.model), samples))
    labels, texts = [sample.label for sample in samples], [reading.text for reading in readings]
    after = score(zip(labels, texts, strict=True))
    last_loss = outcome.history[-1].train_loss
    warnings = advice.about_validation(len(samples), split.shared)
    if outcome.steps:
        warnings += advice.about_learning(
            labels,
            texts,
            after,
            kept_start=outcome.best_step == 0,
            memorised=last_loss is not None and last_loss < _MEMORISED_LOSS,
            pretrained=settings.base != FROM_NOTHING,
        )
    for warning in warnings:
        log.warning("%s", warning)
    summary = Summary(
        model=folder.model,
        base=settings.base,
        device=plan.device.describe(),
        train_samples=len(split.train),
        before=outcome.start.scores,
        after=after,
        steps=outcome.steps,
        best_step=outcome.best_step,
        epochs=round(outcome.epochs, 2),
        seconds=round(outcome.seconds, 2),
        warnings=warnings + earlier_warnings,
        rollbacks=outcome.rollbacks,
        problems=problems,
        validation_files=[sample.name for sample in samples],
        history=outcome.history,
    )
    write_whole(folder.summary, summary.model_dump_json(indent=2) + "\n")
    write_whole(folder.report, render_report(summary, samples, readings))
    return summary
