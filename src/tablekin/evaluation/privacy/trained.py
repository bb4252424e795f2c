"""What an attack on the model needs. It stands apart from the attack so that torch is imported only for one."""

from typing import NamedTuple

from tablekin.tokenization import Parts, TableLayout
from tablekin.training import TrainedNetwork


class TrainedTable(NamedTuple):
    """A table's network, the device to run it on, and its real rows as they were arranged and as examples."""

    layout: TableLayout
    network: TrainedNetwork
    device: str
    arranged: Parts
    examples: Parts
