"""How strongly a table's columns go together, and the order to generate them in."""

from tablekin.planning.column_order.associations import Associations, measure_associations
from tablekin.planning.column_order.importance import importance_order
from tablekin.planning.column_order.settings import OrderingSettings

__all__ = ["Associations", "OrderingSettings", "importance_order", "measure_associations"]
