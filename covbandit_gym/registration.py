"""The table of environment ids."""

import gymnasium as gym

ENV_IDS = {
    "NonparamBandit-v0": "nonparam:Nonparam",
    "ConstantBandit-v0": "constant:Constant",
    "OneArmedBandit-v0": "one_armed:OneArmed",
    "DiscreteCovariateBandit-v0": "discrete:DiscreteCovariate",
    "LowerBoundBandit-v0": "lower_bound:LowerBound",
    "DriftingBandit-v0": "drifting:Drifting",
    "AdBandit-v0": "ad:Ad",
    "CustomBandit-v0": "custom:Custom",
    "DatasetBandit-v0": "dataset:Dataset",
}


def register_envs() -> None:
    for env_id, family in ENV_IDS.items():
        gym.register(
            env_id,
            entry_point="covbandit_gym.env:BanditEnv",
            vector_entry_point="covbandit_gym.vector:BanditVectorEnv",
            kwargs={"problem": f"covbandit_gym.problems.{family}"},
            # The env makes both checks itself, in less time than a wrapper's extra call.
            order_enforce=False,
            disable_env_checker=True,
        )
