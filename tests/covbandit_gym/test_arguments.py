import pytest
from helpers import make

from covbandit_gym import ENV_IDS
from covbandit_gym.arguments import keywords

NEVER_RIGHT = [float("nan"), float("inf"), "nonsense", {"a": 1}, -1e9]


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_every_env_argument_is_checked_by_name(env_id):
    for name in [*keywords(type(make(env_id).problem)), "horizn"]:
        for value in NEVER_RIGHT:
            with pytest.raises((ValueError, TypeError, OSError)) as caught:
                make(env_id, **{name: value})
            message = str(caught.value).split(" was raised")[0]
            assert name in message or (name in ("data", "encoder") and value == "nonsense"), message
