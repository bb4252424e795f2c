"""How many batches each learning pass takes in each epoch."""

from tablekin.training.plan import is_due
from tablekin.training.settings import TrainingSettings

EPOCHS = 12
MIN_EPOCH_STEPS = 5


class EpochSchedule:
    """The division of a table's steps among epochs and passes. Passes that set no `batches` share them evenly."""

    def __init__(self, settings: TrainingSettings, steps: int) -> None:
        self.passes = {name: each for name, each in settings.passes.items() if each.learn}
        self.epochs = settings.epochs or min(max(steps // MIN_EPOCH_STEPS, 1), EPOCHS)
        self._steps, self._shares = steps, sum(not self.passes[name].batches for _, name in self._turns(self.epochs))

    def batches(self, epoch: int, last_epoch: int) -> dict[str, int]:
        batches, shared = {}, 0
        for at, name in self._turns(last_epoch):
            if not (count := self.passes[name].batches):
                shared, shares = shared + 1, max(self._shares, 1)
                count = self._steps * shared // shares - self._steps * (shared - 1) // shares
            if at == epoch and count:
                batches[name] = count
        return batches

    @property
    def total(self) -> int:
        return sum(sum(self.batches(at + 1, self.epochs).values()) for at in range(self.epochs))

    def _turns(self, last_epoch: int) -> list[tuple[int, str]]:
        epochs = range(1, last_epoch + 1)
        return [
            (at, name) for at in epochs for name, each in self.passes.items() if is_due(each.epochs, at, last_epoch)
        ]
