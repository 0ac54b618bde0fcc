"""The error that blames the input."""


class BadInput(ValueError):
    """Input that cannot be used. The message names the cause. Any other error is a fault of this package.

    Examples
    --------
    >>> from theory import BadInput, Task
    >>> try:
    ...     Task(0, 20)
    ... except BadInput as error:
    ...     "d" in str(error)
    True
    """
