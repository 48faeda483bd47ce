"""Trains the taggers and the risk models after an answer has been given. Everything here blocks."""

from __future__ import annotations

from collections import Counter

import sqlalchemy as sa

from synapse.core import Caller
from synapse.functions import repository
from synapse.reuse.classifier.calibration import RECENT, Calibration, Trial, calibrate, worth_keeping
from synapse.reuse.classifier.intent_parser import MAX_WORDS, calibration_name, tagger_name
from synapse.reuse.classifier.model_store import ModelStore
from synapse.reuse.classifier.risk_features import RiskFeatures
from synapse.reuse.classifier.tagger import Tagger
from synapse.reuse.embedding import Embedding
from synapse.reuse.index import FunctionIndex
from synapse.store import Database
from synapse.store.tables.functions import executions, trials

_FEWEST_EXAMPLES = 3
#: A tagger is trained again when this share of its examples has been added or removed.
_DRIFT = 0.12
_MOST_UNHEEDED_CHECKS = 40
_RECENT_CALLS = (
    sa.select(executions.c.how)
    .where(executions.c.how != "function")
    .order_by(executions.c.at.desc())
    .limit(2000)
)


class Trainer:
    """Retrains the taggers and the calibration as examples and checks are stored."""

    def __init__(self, db: Database, index: FunctionIndex, embedding: Embedding, stored: ModelStore) -> None:
        self._db = db
        self._index = index
        self._embedding = embedding
        self._stored = stored

    def train_tagger(self, function_id: int, caller: Caller, *, force: bool = False) -> bool:
        """Trains the tagger that reads this function's arguments for the caller, if it is due."""
        with self._index.lock, self._db.reading() as connection:
            versions = repository.versions_of(connection, [function_id])
            view = self._index.example_sets(connection, [function_id])[function_id].view(caller)
            if not versions or not view.usage(versions[0].parameters).filled:
                return False
            name, entries = tagger_name(self._embedding.name, function_id, view), view.entries
            last = self._stored.get(connection, name, Tagger.load)
        kept = sum(entry.id <= last.newest for entry in entries) if last else 0
        changes = len(entries) - kept + (last.examples - kept if last else 0)
        # Retrain at once if an example was unlearned, but not if a newer one only displaced it.
        unlearned = last is not None and kept < last.examples and len(entries) == kept
        if not changes or not (force or unlearned or changes > _DRIFT * kept + (kept > 5)):
            return False
        labelled = (entry.labelled(versions[0].parameters) for entry in entries)
        examples = [each for each in labelled if each and 0 < len(each.phrasing.words) <= MAX_WORDS]
        if len(examples) < _FEWEST_EXAMPLES or not any(example.slots for example in examples):
            return False
        self._stored.put(name, Tagger.train(examples, self._embedding, len(entries), entries[-1].id).dump())
        return True

    def calibrate(self, *, force: bool = False) -> None:
        """Fit the risk models again if there are enough new checks, or if an accepted match proved wrong."""
        name = calibration_name(self._embedding.name)
        ours, checked = trials.c.embedder == self._embedding.name, trials.c.verdict.is_not(None)
        with self._index.lock, self._db.reading() as connection:
            last = self._stored.get(connection, name, Calibration.load) or Calibration()
        with self._db.reading() as connection:
            news = connection.execute(
                sa.select(trials.c.verdict, trials.c.accepted).where(ours, checked, trials.c.id > last.newest)
            ).all()
            missed = any(row.accepted and row.verdict != "right" for row in news)
            if not (force or missed or len(news) > min(last.checks // 20, _MOST_UNHEEDED_CHECKS)):
                return
            newest = sa.select(trials).where(ours).order_by(trials.c.id.desc())
            rows = list(connection.execute(newest.limit(RECENT)))
            if not rows:
                return
            older = trials.c.id < rows[-1].id
            rows += connection.execute(newest.where(older, checked))
            calls = Counter(connection.scalars(_RECENT_CALLS))
        repeats = calls["exact"] / (calls["classifier"] + calls["model"] + 1)
        rows.reverse()
        found = [Trial(RiskFeatures(**row.evidence), row.verdict) for row in rows]
        kept = worth_keeping(found, last)
        self._stored.put(name, calibrate([found[at] for at in kept], rows[-1].id, repeats, last.noise).dump())
        spent = {row.id for row in rows} - {rows[at].id for at in kept}
        with self._db.writing() as connection:
            connection.execute(trials.delete().where(ours, older, ~checked | trials.c.id.in_(spent)))
