"""Teach a policy a whole log. If that fails, the log's new rows are taken back."""

import copy

import numpy as np

from covbandit_gym import arguments
from covbandit_gym.tables import Encoder

from .arms import Arms
from .columns import Schema
from .feedback import Feedback
from .learner import Learner, reward_range
from .logs import Log, check_size
from .trainer import Trainer


def learn_log(
    trainer: Trainer, feedback: Feedback, log: Log, numeric: list[str], is_fit: bool
) -> None:
    """Enter a log in the trainer's ledger, and learn it.

    Args:
        is_fit: the log is from `fit`, so it may repeat known rows. Otherwise each is a new pull.
    """
    trainer.note_thread()
    with trainer.lock:
        ledger, old, schema = trainer.ledger, trainer.learner, copy.deepcopy(trainer.schema)
        arms = old.arms if old.arms.names else Arms.of(log.arms())
        log, encoder = _checked(log, schema, numeric, is_fit, trainer)
        check_size(ledger.size + len(log.rewards), encoder.dim + len(arms.names))
        if (limits := reward_range(old.agent)) and not np.isnan(log.rewards).all():
            for reward in np.nanmin(log.rewards), np.nanmax(log.rewards):
                arguments.number("reward", float(reward), *limits)
        log = feedback.unknown_rows(log, log.arm_indices(arms.names), schema.required or [], is_fit)
        pulled, rows, before = log.arm_indices(arms.names), list[int](), trainer.schema
        if is_fit and log.weights is None:
            log = log._replace(weights=np.ones(len(pulled)))
        size, made = ledger.size, ledger.made
        try:
            trainer.schema = schema
            if len(pulled):
                feedback.add(log, pulled, trainer.seed, rows)
            if encoder is not old.encoder or not old.arms.names:
                trainer.build(arms, trainer.review(encoder))
            if is_fit and ledger.corrections:
                trainer.build(arms)
            trainer.catch_up(ends_burst=is_fit)
        except BaseException:
            with ledger.index_lock, ledger.lock:
                ledger.refuse(rows)
                if (
                    ledger.made == made
                    and (ledger.entries.log_number[size : ledger.size] > 0).all()
                ):
                    ledger.undo(size, made)  # no other thread has added a row since
                trainer.schema, trainer.learner.is_behind = before, True
            raise
        if is_fit:
            _note_new_arms(trainer.learner)


def _checked(
    log: Log, schema: Schema, numeric: list[str], is_fit: bool, trainer: Trainer
) -> tuple[Log, Encoder]:
    """Return the log with just its features, and an encoder that can read them."""
    known, encoder = trainer.ledger.rows.names, trainer.learner.encoder
    schema.excluded |= {name: why for name, why in log.left_out.items() if name not in known}
    names = schema.features_among(list(log.features), known, "log" if is_fit else "pull")
    features = log.features[names]
    features.attrs = log.features.attrs
    schema.numeric += [name for name in numeric if name not in schema.numeric]
    if is_fit and not schema.source:
        is_strict = not log.is_from_policy
        encoder = Encoder.inferred(features, schema.categorical, numeric, strict=is_strict)
        schema.source, schema.required = "log", names
    else:
        if not log.is_from_policy:
            encoder.points(features)  # to refuse a cell that does not suit its column
        schema.note(names)
    return log._replace(features=features), encoder


def _note_new_arms(learner: Learner) -> None:
    if any(learner.pulls):
        unpulled = (arm for arm, pulls in enumerate(learner.pulls) if not pulls)
        learner.arms = learner.arms._replace(new=sorted({*learner.arms.new, *unpulled}))
