"""What LongTailRunner does just before the first step."""

from mmengine.hooks import Hook
from mmengine.runner import Runner

from ..compatibility import check_open_sampling, check_work_dir
from .complementary_labels import ComplementaryLabelHook


class StartHook(Hook):
    """Check the run, then write its resolved config into the work folder."""

    priority = 'NORMAL'  # after LongTailHook has accepted the run, and before FinetuneHook's long pass

    def before_train(self, runner: Runner) -> None:
        # The config may have none of our hooks to notice a lone OpenSamplingDataset.
        check_open_sampling(runner, has_hook=any(isinstance(hook, ComplementaryLabelHook) for hook in runner.hooks))
        check_work_dir(runner)
        Runner.dump_config(runner)
