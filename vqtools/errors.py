"""The errors that vqtools raises on purpose."""


class InputError(ValueError):
    """The data or a file cannot be used. The message names the place and the cause."""


class OptionError(ValueError):
    """An option is out of range, or contradicts another."""


def require(condition: object, message: str) -> None:
    """Refuse an option unless `condition` holds."""
    if not condition:
        raise OptionError(message)
