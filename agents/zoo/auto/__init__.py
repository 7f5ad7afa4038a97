"""`auto` is a UCB rule on a stacked ensemble of the regressors in `agents.models`."""
