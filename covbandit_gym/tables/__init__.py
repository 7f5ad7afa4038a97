"""From a file or a DataFrame to features in the unit cube, and to what each arm pays."""

from .bundled import TABLE_NAMES, bundled_table
from .encoder import Encoder

__all__ = ["TABLE_NAMES", "Encoder", "bundled_table"]
