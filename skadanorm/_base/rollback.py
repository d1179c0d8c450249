"""A guard that undoes a failed call."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])


def all_or_nothing(method: Method) -> Method:
    """Put the estimator's attributes back if `method` raises.

    The snapshot is shallow: the method must not change an array in place before its
    input has passed every check. Put this outside `with_callbacks`, which needs the
    attributes of the failed call to tear the callbacks down.
    """

    @functools.wraps(method)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = self.__dict__.copy()
        try:
            return method(self, *args, **kwargs)
        except BaseException:
            self.__dict__.clear()
            self.__dict__.update(before)
            raise

    return cast(Method, guarded)
