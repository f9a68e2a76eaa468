"""Everything that needs the judge's model. It is slow to import, so only the loader does that."""

from pathlib import Path

from tracewatch_common.clock import Clock
from tracewatch_common.database import Database
from tracewatch_common.errors import Unavailable
from tracewatch_learning.feed import Feed
from tracewatch_learning.judging import EncoderUnavailableError, load_encoder
from tracewatch_learning.settings import LearningSettings
from tracewatch_learning.workshop.court import Court
from tracewatch_learning.workshop.feature_store import FeatureStore
from tracewatch_learning.workshop.growth import Growth
from tracewatch_learning.workshop.judge_store import JudgeStore
from tracewatch_learning.workshop.previews import Previewer
from tracewatch_learning.workshop.review import Reviewer
from tracewatch_learning.workshop.teacher.client import Teacher
from tracewatch_learning.workshop.teacher.lessons import Lessons
from tracewatch_learning.workshop.teacher.rulings import Rulings
from tracewatch_learning.workshop.trainer import Trainer


class Workshop:
    def __init__(
        self,
        database: Database,
        clock: Clock,
        feed: Feed,
        settings: LearningSettings,
        data_dir: Path,
    ) -> None:
        cache = settings.model_cache_dir or data_dir / "model-cache"
        try:
            encoder = load_encoder(settings.model_dir, cache)
        except EncoderUnavailableError as error:
            raise Unavailable(str(error)) from None
        features = FeatureStore(database, clock, feed, encoder)
        judges = JudgeStore(database, clock, features.format)
        lessons = rulings = self._teacher = None
        if settings.teacher_model is not None:
            self._teacher = Teacher(database, clock, settings)
            lessons = Lessons(database, features, self._teacher)
            rulings = Rulings(database, lessons, self._teacher)
        self.trainer = Trainer(database, feed, encoder, features, judges, lessons)
        self.court = Court(features, judges, Growth(database, clock, features, judges), rulings)
        self.reviewer = Reviewer(database, features, judges)
        self.previewer = Previewer(encoder, features.without_storing())

    async def close(self) -> None:
        if self._teacher:
            await self._teacher.close()
