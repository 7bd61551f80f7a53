"""The one exception for mistakes that a user can put right."""


class UsageError(ValueError):
    """Bad data or config. The message names the cause and the remedy."""


def missing_hook(component: str, hook: str = 'LongTailHook', otherwise: str = '') -> UsageError:
    """The error for a component that depends on a hook which the config lacks."""
    return UsageError(
        f'{component} needs {hook}. Add this line to the config: '
        f"custom_hooks = [*_base_.get('custom_hooks', []), dict(type='{hook}')]{otherwise}"
    )
