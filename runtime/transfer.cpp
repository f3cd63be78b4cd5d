// DeviceArray, copy() and synchronize().
#include "runtime/transfer.h"

#include <kiln/device_array.h>

#include <optional>

#include "runtime/cuda/allocator.h"
#include "runtime/cuda/faults.h"
#include "runtime/cuda/fence.h"
#include "runtime/cuda/transfer.h"
#include "runtime/overlap.h"
#include "support/copy.h"
#include "support/fail.h"

namespace kiln {
namespace {

bool on_host(const Buffer& buffer) { return buffer.device() == Device::cpu(); }

/// With no stream, they are ready for any.
std::shared_ptr<void> zeros(Device device, DType type, const Dims& shape,
                            std::optional<Stream> stream) {
  if (device == Device::cpu()) {
    const auto array = std::make_shared<Array>(type, shape);
    return {array, array->data()};
  }
  // A view checks the shape, and touches no memory.
  const std::size_t bytes = Buffer(&device, type, shape).element_count() * size_of(type);
  const int gpu = device.ordinal();
  const cuda::Scope scope(gpu);
  std::shared_ptr<void> memory =
      stream ? cuda::allocate(gpu, bytes, *stream) : cuda::allocate(gpu, bytes);
  if (bytes == 0) return memory;
  cuda::driver().fill(memory.get(), 0, bytes, stream.value_or(nullptr));
  if (stream) {
    cuda::note_work(gpu, *stream);
  } else {
    cuda::driver().wait_for_stream(nullptr);
  }
  return memory;
}

void check_copy(const Buffer& from, const Buffer& to) {
  if (from.type() != to.type() || from.shape() != to.shape()) {
    fail(ErrorCode::argument, "{}{} cannot be copied to {}{}", to_string(from.type()),
         to_string(from.shape()), to_string(to.type()), to_string(to.shape()));
  }
  if (!to.writable()) fail(ErrorCode::argument, "the destination of a copy is read-only");
  (void)runtime::reach_of(from);
  (void)runtime::reach_of(to);
  if (runtime::overlaps_itself(to))
    fail(ErrorCode::argument, "the destination of a copy overlaps itself");
  if (from.device() == to.device() && runtime::overlap(from, to)) {
    fail(ErrorCode::argument, "the destination of a copy overlaps its source");
  }
}

}  // namespace

void runtime::copy_within(const Buffer& from, const Buffer& to, Stream stream) {
  if (on_host(to)) {
    copy_elements(from, to);
  } else {
    cuda::enqueue_copy(from, to, stream);
  }
}

DeviceArray::DeviceArray(Device device, DType type, const Dims& shape)
    : memory_(zeros(device, type, shape, std::nullopt)),
      view_(memory_.get(), type, shape, {.device = device}) {}

DeviceArray::DeviceArray(Device device, DType type, const Dims& shape, Stream stream)
    : memory_(zeros(device, type, shape, stream)),
      view_(memory_.get(), type, shape, {.device = device}) {}

DeviceArray DeviceArray::copy_of(const Buffer& source, Device device) {
  DeviceArray array(device, source.type(), source.shape());
  copy(source, array);
  return array;
}

void copy(const Buffer& from, const Buffer& to, Stream stream) {
  check_copy(from, to);
  if (from.device() == to.device()) {
    runtime::copy_within(from, to, stream);
    synchronize(to.device(), stream);
  } else if (on_host(from)) {
    cuda::upload(from, to, stream);
  } else if (on_host(to)) {
    cuda::download(from, to, stream);
  } else {
    Array between(from.type(), from.shape());
    cuda::download(from, between, stream);
    cuda::upload(between, to, nullptr);
  }
}

void synchronize(Device device, Stream stream) {
  if (device.kind() == Device::Kind::cuda) cuda::finish(device.ordinal(), stream);
}

}  // namespace kiln
