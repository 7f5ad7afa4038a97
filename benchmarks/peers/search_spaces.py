"""For five of our agents, these are the nearest peers and the settings that are searched.

The search starts from each setting's first value. settings.json holds the set-ups that it kept.
"""

WIDTH, RIDGE = (0.25, 0.03, 0.1, 0.5, 1.0, 2.0), (1.0, 0.1, 10.0)
BATCH_SHARE, LEAF_SIZE = (0.1, 0.02, 0.05, 0.2, 0.5, 1.0), (10, 3, 30, 100)
SPLITTER = ("random", "best")

LINEAR = {"width": WIDTH, "standardise": (True, False)}
BATCHED_RIDGE = LINEAR | {"ridge": RIDGE, "batch_share": BATCH_SHARE}
SOLVER = {"method": ("chol", "sm"), "float32": (True, False)}
GAUSSIAN_PROCESS = {
    "length_scale": (1.0, 0.25, 0.5, 2.0),
    "width": WIDTH,
    "ridge": RIDGE,
    "points": (96, 12, 24, 48, 192),
    "batch_share": BATCH_SHARE,
}
SQUARECB = {
    "interactions": ("-q xa -q ba", "-q xa -q ba --cubic bba -b 22", "-q xa -q ba --cubic xxa"),
    "bins_per_sd": (2, 0, 1, 4, 8),
    "learning_rate": (0.5, 0.03, 0.1, 2),
    "gamma": (30, 3, 10, 100, 1000),
}

SEARCH_SPACES = {
    "lints": {
        "contextualbandits.lints": BATCHED_RIDGE | {"draw": ("ci", "coef")} | SOLVER,
        "mabwiser.lints": BATCHED_RIDGE,
        "bayesianbandits.lints": BATCHED_RIDGE,
        "coba.lints": LINEAR,
        "calvera.lints": LINEAR | {"batch_share": BATCH_SHARE},
    },
    "gp-ucb": {
        "contextualbandits.gp_ucb": GAUSSIAN_PROCESS | SOLVER,
        "mabwiser.gp_ucb": GAUSSIAN_PROCESS,
        "bayesianbandits.gp_ucb": GAUSSIAN_PROCESS | {"samples": (30, 10, 100)},
    },
    "forest": {
        "contextualbandits.bagged_trees": {
            "batch_share": (0.2, 0.1, 0.5),
            "leaf_size": LEAF_SIZE,
            "percentile": (80, 60, 95),
            "splitter": SPLITTER,
            "trees": (8, 4, 16),
        },
        "contextualbandits.tree": {
            "leaf_size": LEAF_SIZE,
            "percentile": (80, 60, 95, 99),
            "splitter": SPLITTER,
            "batch_share": BATCH_SHARE,
        },
        "mabwiser.tree": {"leaf_size": LEAF_SIZE, "width": WIDTH, "batch_share": BATCH_SHARE},
    },
    "squarecb": {"vowpal_wabbit.squarecb": SQUARECB, "coba.squarecb": SQUARECB},
    "neural-ts": {
        "calvera.neural_ts": {
            "exploration": (0.003, 0.0003, 0.03),
            "learning_rate": (0.01, 0.003, 0.03),
            "steps": (30, 100),
            "batch_share": (0.05, 0.2),
            "hidden": (100, 32),
        },
    },
}
