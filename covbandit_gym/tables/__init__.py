"""A file or a DataFrame becomes features in the unit cube, and rewards for each arm."""

from .bundled import TABLE_NAMES, bundled_table
from .encoder import Encoder

__all__ = ["TABLE_NAMES", "Encoder", "bundled_table"]
