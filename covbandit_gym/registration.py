"""Register the environment ids with Gymnasium."""

import gymnasium as gym

ENV_IDS = {
    "NonparamBandit-v0": "covbandit_gym.problems.nonparam:Nonparam",
    "FieldBandit-v0": "covbandit_gym.problems.field:Field",
    "ConstantBandit-v0": "covbandit_gym.problems.constant:Constant",
    "OneArmedBandit-v0": "covbandit_gym.problems.one_armed:OneArmedProblem",
    "DiscreteCovariateBandit-v0": "covbandit_gym.problems.discrete:DiscreteCovariate",
    "LowerBoundBandit-v0": "covbandit_gym.problems.lower_bound:LowerBound",
    "DriftingBandit-v0": "covbandit_gym.problems.drifting:Drifting",
    "AdBandit-v0": "covbandit_gym.problems.ad:Ad",
    "WheelBandit-v0": "covbandit_gym.problems.wheel:Wheel",
    "CustomBandit-v0": "covbandit_gym.problems.custom:Custom",
    "DatasetBandit-v0": "covbandit_gym.problems.dataset:Dataset",
}
"""This dict maps each registered id to its problem family, as "module:Class"."""


def register_envs() -> None:
    for env_id, family in ENV_IDS.items():
        gym.register(
            env_id,
            entry_point="covbandit_gym.env:BanditEnv",
            vector_entry_point="covbandit_gym.vector:BanditVectorEnv",
            kwargs={"problem": family},
            # The env makes both checks itself, in less time than a wrapper's extra call.
            order_enforce=False,
            disable_env_checker=True,
        )
