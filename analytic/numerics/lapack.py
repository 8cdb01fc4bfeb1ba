"""SciPy's direct LAPACK and BLAS calls, which skip its checks and copies. They are untyped.

NumPy's and SciPy's wheels each bundle an OpenBLAS, whose idle threads spin. Where threaded calls
to the two alternate, each waits milliseconds for a core: ten times the cost of factoring a matrix
of 300 rows. So these calls use one thread, unless they are long enough to repay that wait.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import scipy.linalg

from .threads import single_blas_thread

# In entries of the largest argument. Below this range OpenBLAS uses one thread by itself.
_SINGLE_THREAD_SIZES = range(2**11, 2**22)
_UNTHREADED_ROUTINES = {"dtrsv"}


class _Routines:
    """The functions of `module`, each with the thread limit that suits its arguments."""

    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Callable[..., Any]:
        routine = getattr(self._module, name)
        limited = single_blas_thread(routine)

        def call_routine(*args: Any, **kwargs: Any) -> Any:
            if max([getattr(argument, "size", 0) for argument in args]) in _SINGLE_THREAD_SIZES:
                return limited(*args, **kwargs)
            return routine(*args, **kwargs)

        setattr(self, name, routine if name in _UNTHREADED_ROUTINES else call_routine)
        return getattr(self, name)


lapack, blas = _Routines(scipy.linalg.lapack), _Routines(scipy.linalg.blas)
