"""How strongly a table's columns go together, and the order to generate them in."""

from tablekin.ordering.associations import Associations, measure_associations
from tablekin.ordering.importance import importance_order
from tablekin.ordering.settings import OrderingSettings

__all__ = ["Associations", "OrderingSettings", "importance_order", "measure_associations"]
