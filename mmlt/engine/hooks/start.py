"""The last look at a run before its first step."""

from mmengine.hooks import Hook
from mmengine.runner import Runner

from ..compatibility import check_open_sampling
from .complementary_labels import ComplementaryLabelHook


class StartHook(Hook):
    """Write the resolved config into the work folder, once every other hook has accepted the run."""

    priority = 'LOWEST'

    def before_train(self, runner: Runner) -> None:
        # The config may have none of our hooks to notice a lone OpenSamplingDataset.
        check_open_sampling(runner, has_hook=any(isinstance(hook, ComplementaryLabelHook) for hook in runner.hooks))
        Runner.dump_config(runner)
