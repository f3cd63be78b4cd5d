// DeviceArray, copy() and synchronize().
#include <kiln/device_array.h>

#include "runtime/overlap.h"
#include "runtime/registry.h"
#include "runtime/sharing.h"
#include "support/fail.h"

namespace kiln {
namespace {

using runtime::runtime_of;

bool on_host(const Buffer& buffer) { return buffer.device() == Device::cpu(); }

void check_copy(const Buffer& from, const Buffer& to) {
  if (from.type() != to.type() || from.shape() != to.shape()) {
    fail(ErrorCode::argument, "{}{} cannot be copied to {}{}", to_string(from.type()),
         to_string(from.shape()), to_string(to.type()), to_string(to.shape()));
  }
  if (!to.writable()) fail(ErrorCode::argument, "the destination of a copy is read-only");
  (void)runtime::byte_range_of(from);
  (void)runtime::byte_range_of(to);
  if (runtime::overlaps_itself(to))
    fail(ErrorCode::argument, "the destination of a copy overlaps itself");
  if (from.device() == to.device() && runtime::overlap(from, to)) {
    fail(ErrorCode::argument, "the destination of a copy overlaps its source");
  }
}

}  // namespace

DeviceArray::DeviceArray(Device device, DType type, const Dims& shape)
    : memory_(runtime_of(device).allocate(device, type, shape, std::nullopt)),
      view_(memory_.get(), type, shape, {.device = device}) {}

DeviceArray::DeviceArray(Device device, DType type, const Dims& shape, Stream stream)
    : memory_(runtime_of(device).allocate(device, type, shape, stream)),
      view_(memory_.get(), type, shape, {.device = device}) {}

DeviceArray DeviceArray::copy_of(const Buffer& source, Device device) {
  DeviceArray array(device, source.type(), source.shape());
  copy(source, array);
  return array;
}

void copy(const Buffer& from, const Buffer& to, Stream stream) {
  check_copy(from, to);
  if (from.device() == to.device()) {
    runtime_of(to.device()).copy_within(from, to, stream);
    synchronize(to.device(), stream);
  } else if (on_host(from)) {
    runtime_of(to.device()).upload(from, to, stream);
  } else if (on_host(to)) {
    runtime_of(from.device()).download(from, to, stream);
  } else {
    Array between(from.type(), from.shape());
    runtime_of(from.device()).download(from, between, stream);
    runtime_of(to.device()).upload(between, to, nullptr);
  }
}

void runtime::share_among_streams(const Buffer& array) {
  runtime_of(array.device()).share_among_streams(array.device(), array.data());
}

void synchronize(Device device, Stream stream) { runtime_of(device).synchronize(device, stream); }

}  // namespace kiln
