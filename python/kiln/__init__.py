"""A tensor compiler: define a computation, tune it, and call it on your arrays.

For example::

    program = kiln.parse(text)
    kiln.tune(program, sizes={"M": 512}, budget=10.0)
    kernel = kiln.compile(program, sizes={"M": 512})
    y = kernel(x, w)

The constants from `f64` to `u64` are the values of `DType`. `inf` and `pi` are floats, and `whole`
is the block size that does not cut its axis.
"""

from kiln._core import *  # noqa: F403
from kiln._core import __version__ as __version__
from kiln._errors import Error as Error
from kiln._errors import ErrorCode as ErrorCode
