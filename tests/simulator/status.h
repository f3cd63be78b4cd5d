// The driver's result codes, and the exception that carries one.
#pragma once

#include <string>

#define SIMULATOR_STATUSES(X)                                      \
  X(kSuccess, 0, "SUCCESS")                                        \
  X(kInvalidValue, 1, "ERROR_INVALID_VALUE")                       \
  X(kOutOfMemory, 2, "ERROR_OUT_OF_MEMORY")                        \
  X(kNotInitialized, 3, "ERROR_NOT_INITIALIZED")                   \
  X(kDeviceUnavailable, 46, "ERROR_DEVICE_UNAVAILABLE")            \
  X(kNoDevice, 100, "ERROR_NO_DEVICE")                             \
  X(kInvalidDevice, 101, "ERROR_INVALID_DEVICE")                   \
  X(kInvalidContext, 201, "ERROR_INVALID_CONTEXT")                 \
  X(kNoBinaryForGpu, 209, "ERROR_NO_BINARY_FOR_GPU")               \
  X(kInvalidPtx, 218, "ERROR_INVALID_PTX")                         \
  X(kInvalidHandle, 400, "ERROR_INVALID_HANDLE")                   \
  X(kIllegalState, 401, "ERROR_ILLEGAL_STATE")                     \
  X(kNotFound, 500, "ERROR_NOT_FOUND")                             \
  X(kNotReady, 600, "ERROR_NOT_READY")                             \
  X(kIllegalAddress, 700, "ERROR_ILLEGAL_ADDRESS")                 \
  X(kLaunchTimeout, 702, "ERROR_LAUNCH_TIMEOUT")                   \
  X(kIllegalInstruction, 715, "ERROR_ILLEGAL_INSTRUCTION")         \
  X(kMisalignedAddress, 716, "ERROR_MISALIGNED_ADDRESS")           \
  X(kLaunchFailed, 719, "ERROR_LAUNCH_FAILED")                     \
  X(kNotSupported, 801, "ERROR_NOT_SUPPORTED")                     \
  X(kCaptureUnsupported, 900, "ERROR_STREAM_CAPTURE_UNSUPPORTED")  \
  X(kCaptureInvalidated, 901, "ERROR_STREAM_CAPTURE_INVALIDATED")  \
  X(kCaptureUnmatched, 903, "ERROR_STREAM_CAPTURE_UNMATCHED")      \
  X(kCaptureUnjoined, 904, "ERROR_STREAM_CAPTURE_UNJOINED")        \
  X(kCaptureIsolation, 905, "ERROR_STREAM_CAPTURE_ISOLATION")      \
  X(kCaptureImplicit, 906, "ERROR_STREAM_CAPTURE_IMPLICIT")        \
  X(kCapturedEvent, 907, "ERROR_CAPTURED_EVENT")                   \
  X(kCaptureWrongThread, 908, "ERROR_STREAM_CAPTURE_WRONG_THREAD") \
  X(kInvalidClusterSize, 912, "ERROR_INVALID_CLUSTER_SIZE")

namespace simulator {

enum Status : int {
#define SIMULATOR_ENUMERATOR(name, code, text) name = (code),
  SIMULATOR_STATUSES(SIMULATOR_ENUMERATOR)
#undef SIMULATOR_ENUMERATOR
};

struct Fault {
  Status status;
  std::string what;  // Printed, unless it is empty.
  int lane = -1;     // Of the running warp, if one is to blame.
};

}  // namespace simulator
