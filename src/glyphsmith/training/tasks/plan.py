"""From a request to a plan: every setting that was left open follows from the data, the base and the budget."""

from dataclasses import dataclass
from typing import Any

from glyphsmith.core.messages import RefusedError
from glyphsmith.core.settings.config import given
from glyphsmith.core.settings.schema import Role, Settings, keys_with
from glyphsmith.data.splitting import Split
from glyphsmith.evaluation.calibrating import shapes_of
from glyphsmith.modelfile.spec import Constraint, ModelSpec
from glyphsmith.pipeline.decoding import decoder_for
from glyphsmith.pipeline.decoding.constraints import constraint_from
from glyphsmith.training.engine.devices import Device
from glyphsmith.training.engine.schedule import Budget
from glyphsmith.training.engine.team import ALONE, Team
from glyphsmith.training.nets.bases import Base
from glyphsmith.training.tasks.budget import Work, budget_for, work_in
from glyphsmith.training.tasks.detection.plan import frozen_recogniser, with_detector
from glyphsmith.training.tasks.recognition.hyperparameters import hyperparameters_for, regime_for
from glyphsmith.training.tasks.recognition.mixing import Mix, mix_for, unasked_mix
from glyphsmith.training.tasks.recognition.model_shape import derive_spec, further_characters, settings_of

# Counted in steps, not progress: on a slow machine a share of the time may be only a step or two.
_WARMUP_STEPS = 30


@dataclass(frozen=True)
class Plan:
    """A run with nothing left open. Its `settings` give this plan again without deriving anything."""

    settings: Settings
    spec: ModelSpec
    device: Device
    mix: Mix | None
    constraint: Constraint | None


def derive_plan(
    settings: Settings,
    split: Split,
    base: Base | None,
    device: Device,
    team: Team = ALONE,
    spec: ModelSpec | None = None,
) -> Plan:
    """Every process of the team calls this. A resumed run has its `spec`, and its settings leave nothing to measure."""
    budget, detector = budget_for(settings, split), spec.detector if spec else None
    work = work_in(Budget(None, 0) if spec else budget, device, team)
    if split.train_crops:
        spec, mix, derived = _recogniser(settings, split, base, work, spec)
    else:
        spec, mix, derived = frozen_recogniser(settings, base, spec), None, {"warmup_steps": _WARMUP_STEPS}
    if split.whole:
        spec, for_detector = with_detector(settings, split, work, spec, detector)
        derived |= for_detector

    constraint = constraint_from(settings.allow, settings.pattern, settings.lexicon, settings.check)
    # A constraint that cannot work is refused now, not after the training.
    decoder_for(spec.model_copy(update={"constraint": constraint}))
    asked = given(settings)
    derived = {key: getattr(settings, key) for key in keys_with(Role.DERIVED)} | _schedule(settings, budget) | derived
    # A batch size that was given has already been fitted to the data.
    derived |= {key: asked[key] for key in keys_with(Role.DERIVED) if key in asked and key != "batch_size"}
    derived |= {
        "time": budget.seconds,
        "valid_names": split.names,
        "device": device.name,
        "precision": device.precision,
    }
    return Plan(settings.model_copy(update=derived), spec, device, mix, constraint)


def _recogniser(
    settings: Settings, split: Split, base: Base | None, work: Work, spec: ModelSpec | None
) -> tuple[ModelSpec, Mix | None, dict[str, Any]]:
    labels, regime = split.labels(), regime_for(settings, split, base, work)
    mix = mix_for(settings, labels)
    shown, untaught = further_characters(settings, labels, regime, mix.characters if mix else ())
    spec = spec or derive_spec(settings, split, regime, [*shown, *untaught])
    spec = spec.model_copy(update={"shapes": spec.shapes or shapes_of(split, spec)})
    if mix and not spec.reads_text:
        raise RefusedError("A classifier learns nothing from rendered text. Leave the `synth_` settings unset.")
    if not mix and settings.synth_share is None and regime.has_few_labels:
        mix = unasked_mix(settings, labels)
    if mix:
        mix.cover(labels, [char for char in spec.alphabet if char not in untaught])
    derived = hyperparameters_for(settings, split, spec, regime) | settings_of(spec)
    return spec, mix, derived | {"synth_share": mix.share if mix else 0.0, "untaught": untaught or None}


def _schedule(settings: Settings, budget: Budget) -> dict[str, Any]:
    # Ten validations show a curve, but with their checkpoints would take much of a short run. A long one gets more.
    usual = 10 if budget.seconds is None else min(10, max(2, round(budget.seconds / 6)))
    return {
        "warmup_steps": _WARMUP_STEPS if budget.steps is None else min(_WARMUP_STEPS, budget.steps // 5),
        "validations": max(usual, round((budget.seconds or 0) / 300), (budget.steps or 0) // 2000),
        # The weights that reach a goal must be the ones that are kept.
        "best_by": "cer" if settings.stop_accuracy is None else "accuracy",
    }
