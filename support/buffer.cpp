#include <dlpack/dlpack.h>
#include <kiln/buffer.h>

#include <algorithm>
#include <optional>

#include "support/copy.h"
#include "support/fail.h"
#include "support/memory.h"

namespace kiln {
namespace {

// Out of line, since a call's buffers are often made anew for each call.
[[noreturn, gnu::noinline]] void refuse_shape(const Dims& shape, DType type) {
  if (std::ranges::any_of(shape, [](std::int64_t extent) { return extent < 0; })) {
    fail(ErrorCode::argument, "the shape {} has a negative extent", to_string(shape));
  }
  fail(ErrorCode::resource, "{}{} is too large for any memory", to_string(type), to_string(shape));
}

inline std::int64_t count_elements(const Dims& shape, DType type) {
  // Of the extents other than 0, whose product bounds every dense stride.
  auto bytes = static_cast<std::int64_t>(size_of(type));
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0 || (extent > 0 && __builtin_mul_overflow(bytes, extent, &bytes))) {
      refuse_shape(shape, type);
    }
    count *= extent;
  }
  return count;
}

// The caller has just written `dims` a word at a time. A plain copy reads it in wider pieces, and
// so waits for those stores to reach the cache, which takes longer than all the rest of a Buffer.
inline Dims copy_by_words(const Dims& dims) {
  switch (dims.size()) {
    case 1: return {dims[0]};
    case 2: return {dims[0], dims[1]};
    case 3: return {dims[0], dims[1], dims[2]};
    default: return dims;
  }
}

std::optional<DType> type_from_dlpack(DLDataType type) {
  // DLPack has named this code kDLBool since its version 0.8.
  constexpr int kBool = 6;
  struct Entry {
    int code;
    DType type;
  };
  for (const Entry entry : {Entry{kDLFloat, f64},
                            {kDLFloat, f32},
                            {kDLFloat, f16},
                            {kDLBfloat, bf16},
                            {kDLInt, i64},
                            {kDLInt, i32},
                            {kDLInt, i16},
                            {kDLInt, i8},
                            {kDLUInt, u64},
                            {kDLUInt, u32},
                            {kDLUInt, u16},
                            {kDLUInt, u8},
                            {kBool, boolean}}) {
    if (type.code == entry.code && type.bits == 8 * size_of(entry.type) && type.lanes == 1) {
      return entry.type;
    }
  }
  return std::nullopt;
}

}  // namespace

Dims::Dims(std::span<const std::int64_t> values) : rank_(values.size()) {
  if (rank_ > kMaxRank) {
    fail(ErrorCode::argument, "a tensor has at most {} dimensions, not {}", kMaxRank, rank_);
  }
  std::copy(values.begin(), values.end(), values_.begin());
}

std::string to_string(const Dims& dims) {
  std::string text;
  for (const std::int64_t value : dims) text += (text.empty() ? "" : ", ") + std::to_string(value);
  return "[" + text + "]";
}

Buffer::Buffer(void* data, DType type, const Dims& shape, const BufferOptions& options)
    : data_(data),
      shape_(copy_by_words(shape)),
      strides_(copy_by_words(options.strides.empty() ? shape : options.strides)),
      element_count_(count_elements(shape, type)),
      device_(options.device),
      type_(type) {
  if (strides_.size() != shape.size()) {
    fail(ErrorCode::argument, "the shape {} needs {} strides, but got {}", to_string(shape),
         shape.size(), to_string(strides_));
  }
  if (data == nullptr && element_count_ != 0) {
    fail(ErrorCode::argument, "the pointer to {}{} is null", to_string(type), to_string(shape));
  }
  std::int64_t dense_stride = 1;
  for (std::size_t d = shape.size(); d-- > 0;) {
    if (options.strides.empty()) strides_[d] = dense_stride;
    if (strides_[d] != dense_stride && shape[d] > 1 && element_count_ != 0) dense_ = false;
    dense_stride *= std::max<std::int64_t>(shape[d], 1);
  }
}

Buffer::Buffer(const void* data, DType type, const Dims& shape, const BufferOptions& options)
    : Buffer(const_cast<void*>(data), type, shape, options) {
  writable_ = false;
}

Buffer Buffer::from_dlpack(const void* dl_tensor) {
  const auto& tensor = *static_cast<const DLTensor*>(dl_tensor);
  const std::optional<DType> type = type_from_dlpack(tensor.dtype);
  if (!type) {
    fail(ErrorCode::argument, "Kiln has no type for DLPack's code {} with {} bits and {} lanes",
         tensor.dtype.code, tensor.dtype.bits, tensor.dtype.lanes);
  }
  if (tensor.ndim < 0 || (tensor.ndim > 0 && tensor.shape == nullptr)) {
    fail(ErrorCode::argument, "a DLTensor of rank {} has no shape", tensor.ndim);
  }
  const auto rank = static_cast<std::size_t>(tensor.ndim);

  BufferOptions options;
  if (tensor.strides != nullptr) options.strides = Dims(std::span(tensor.strides, rank));
  switch (tensor.device.device_type) {
    case kDLCPU:
    case kDLCUDAHost: break;
    case kDLCUDA:
    case kDLCUDAManaged: options.device = Device::cuda(tensor.device.device_id); break;
    default:
      fail(ErrorCode::argument,
           "a DLTensor is on DLPack's device {}, which is neither CPU nor CUDA",
           static_cast<int>(tensor.device.device_type));
  }
  void* first =
      tensor.data != nullptr ? static_cast<char*>(tensor.data) + tensor.byte_offset : nullptr;
  return {first, *type, Dims(std::span(tensor.shape, rank)), options};
}

void Buffer::require_count(std::size_t available) const {
  if (static_cast<std::size_t>(element_count_) != available) {
    fail(ErrorCode::argument, "the shape {} has {} elements, but the container holds {}",
         to_string(shape_), element_count_, available);
  }
}

void Array::Release::operator()(void* memory) const { release(memory, bytes); }

Array::Array(DType type, const Dims& shape)
    : memory_([bytes = count_elements(shape, type) * size_of(type)] {
        return decltype(memory_)(allocate_zeroed(bytes), Release{bytes});
      }()),
      view_(memory_.get(), type, shape) {}

Array Array::copy_of(const Buffer& source, DType type) {
  if (source.device() != Device::cpu()) {
    fail(ErrorCode::argument, "an Array can be copied only from the host's memory");
  }
  Array copy(type, source.shape());
  copy_elements(source, copy);
  return copy;
}

std::size_t Array::count_of(DType wanted) const {
  const bool raw_bits = wanted == u16 && (type() == f16 || type() == bf16);
  if (wanted != type() && !raw_bits) {
    fail(ErrorCode::argument, "the array holds {}, not {}", to_string(type()), to_string(wanted));
  }
  return memory_ ? element_count() : 0;
}

}  // namespace kiln
