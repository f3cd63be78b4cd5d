"""The CUDA driver, for tests on the simulated GPU."""

import contextlib
import ctypes


def driver(name, *arguments):
    return getattr(ctypes.CDLL("libcuda.so.1"), name)(*arguments)


class Stream:
    """A stream that does not synchronise with the default one."""

    def __init__(self):
        context, self.handle = ctypes.c_void_p(), ctypes.c_void_p()
        assert driver("cuInit", 0) == 0
        assert driver("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0) == 0
        assert driver("cuCtxSetCurrent", context) == 0
        assert driver("cuStreamCreate", ctypes.byref(self.handle), 1) == 0

    def __cuda_stream__(self):
        return 0, self.handle.value

    def idle(self):
        return driver("cuStreamQuery", self.handle) == 0

    @contextlib.contextmanager
    def capture(self):
        """Records a block's work, in the strictest mode, and gives a function that replays it."""
        graph, instance = ctypes.c_void_p(), ctypes.c_void_p()
        assert driver("cuStreamBeginCapture_v2", self.handle, 0) == 0
        yield lambda: driver("cuGraphLaunch", instance, self.handle)
        assert driver("cuStreamEndCapture", self.handle, ctypes.byref(graph)) == 0
        flags = ctypes.c_uint64(0)
        assert driver("cuGraphInstantiateWithFlags", ctypes.byref(instance), graph, flags) == 0
