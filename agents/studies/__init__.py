"""Studies run many agents (`compare`, `sweep`, `tune`, `suite`, `rates`) and return results."""
