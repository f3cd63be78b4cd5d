/// @file
/// The memory that kernels read and write: Buffer views it, Array owns it.
#pragma once

#include <kiln/device.h>
#include <kiln/dtype.h>
#include <kiln/visibility.h>

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

namespace kiln {

/// The most dimensions that a tensor may have.
inline constexpr int kMaxRank = 8;

/// One integer for each dimension: a shape, or strides. Write it as `{rows, columns}`.
class KILN_API Dims {
 public:
  /// No dimensions, as a scalar has.
  Dims() = default;
  /// From one argument for each dimension.
  template <std::integral... Integer>
    requires(sizeof...(Integer) <= kMaxRank)
  Dims(Integer... values)
      : values_{static_cast<std::int64_t>(values)...}, rank_(sizeof...(values)) {}
  /// From a span of at most kMaxRank values.
  Dims(std::span<const std::int64_t> values);
  /// From a vector of at most kMaxRank values.
  Dims(const std::vector<std::int64_t>& values) : Dims(std::span(values)) {}

  /// The number of dimensions.
  [[nodiscard]] std::size_t size() const { return rank_; }
  /// Whether there are no dimensions.
  [[nodiscard]] bool empty() const { return rank_ == 0; }
  /// The start of the values, for iteration.
  [[nodiscard]] const std::int64_t* begin() const { return values_.data(); }
  /// The end of the values, for iteration.
  [[nodiscard]] const std::int64_t* end() const { return values_.data() + rank_; }
  /// The value for a dimension, which must be less than size().
  std::int64_t operator[](std::size_t dimension) const { return values_[dimension]; }
  /// The value for a dimension, to change it.
  std::int64_t& operator[](std::size_t dimension) { return values_[dimension]; }

  /// Whether both have the same values.
  friend bool operator==(const Dims&, const Dims&) = default;

 private:
  std::array<std::int64_t, kMaxRank> values_{};
  std::size_t rank_ = 0;
};

/// The values as text, such as "[3, 4]".
KILN_API std::string to_string(const Dims& dims);

namespace detail {

template <typename T, typename... Choices>
concept OneOf = (std::same_as<std::remove_const_t<T>, Choices> || ...);

template <typename T>
concept Element =
    OneOf<T, double, float, long, long long, unsigned long, unsigned long long, std::int32_t,
          std::uint32_t, std::int16_t, std::uint16_t, std::int8_t, std::uint8_t, bool>;

template <Element T>
constexpr DType type_of() {
  if constexpr (OneOf<T, bool>) return boolean;
  if constexpr (std::is_floating_point_v<T>) return sizeof(T) == 8 ? f64 : f32;
  if constexpr (std::is_unsigned_v<T>)
    return sizeof(T) == 8 ? u64 : sizeof(T) == 4 ? u32 : sizeof(T) == 2 ? u16 : u8;
  return sizeof(T) == 8 ? i64 : sizeof(T) == 4 ? i32 : sizeof(T) == 2 ? i16 : i8;
}

template <typename Range>
concept Contiguous = requires(Range& range) {
  requires Element<std::remove_pointer_t<decltype(range.data())>>;
  range.size();
};

// DLTensor is a typedef of an unnamed struct, so it cannot be declared ahead. This spares those who
// have none the need for DLPack's header.
template <typename Tensor>
concept DLPackTensor = requires(const Tensor& tensor) {
  tensor.dtype.lanes;
  tensor.device.device_type;
  tensor.byte_offset;
};

}  // namespace detail

/// How a Buffer's elements lie in memory. The default is dense, row-major and on the host.
struct BufferOptions {
  /// The step along each dimension, in elements. It may be zero or negative.
  Dims strides = {};
  /// The device whose memory it is.
  Device device = Device::cpu();
};

/// A view of the caller's memory, which must outlive it. Making or copying one allocates nothing.
/// A view of const data is read-only, and is refused as an output.
///
///     Buffer(vector)                                  // rank 1
///     Buffer(vector, {rows, columns})
///     Buffer(pointer, {rows, columns}, {.strides = {1, rows}})
///     Buffer(bits, bf16, {rows, columns})             // a type that C++ lacks
///     Buffer(dl_tensor)
class KILN_API Buffer {
 public:
  /// A writable view of elements of any type.
  Buffer(void* data, DType type, const Dims& shape, const BufferOptions& options = {});
  /// A read-only view of elements of any type.
  Buffer(const void* data, DType type, const Dims& shape, const BufferOptions& options = {});

  /// From a typed pointer, which gives the element type.
  template <detail::Element T>
  Buffer(T* data, const Dims& shape, const BufferOptions& options = {})
      : Buffer(data, detail::type_of<T>(), shape, options) {}

  /// A view of rank 1, of a `std::vector`, `std::array`, `std::span` or the like.
  template <detail::Contiguous Range>
  Buffer(Range&& range) : Buffer(range.data(), Dims(range.size())) {}

  /// A view of a range, with a shape that has as many elements.
  template <detail::Contiguous Range>
  Buffer(Range&& range, const Dims& shape) : Buffer(range.data(), shape) {
    require_count(range.size());
  }

  /// From DLPack's DLTensor.
  template <detail::DLPackTensor Tensor>
  Buffer(const Tensor& tensor) : Buffer(from_dlpack(&tensor)) {}

  /// The address of the element whose indices are all 0. Write to it only if writable().
  [[nodiscard]] void* data() const { return data_; }
  /// The element type.
  [[nodiscard]] DType type() const { return type_; }
  /// The number of dimensions.
  [[nodiscard]] int rank() const { return static_cast<int>(shape_.size()); }
  /// The extent of each dimension.
  [[nodiscard]] const Dims& shape() const { return shape_; }
  /// The step along each dimension, in elements.
  [[nodiscard]] const Dims& strides() const { return strides_; }
  /// The product of the extents.
  [[nodiscard]] std::int64_t element_count() const { return element_count_; }
  /// Whether the elements lie side by side in row-major order.
  [[nodiscard]] bool dense() const { return dense_; }
  /// Whether it was made from data that is not const, and so can be an output.
  [[nodiscard]] bool writable() const { return writable_; }
  /// The device whose memory it is.
  [[nodiscard]] Device device() const { return device_; }

 private:
  static Buffer from_dlpack(const void* dl_tensor);
  void require_count(std::size_t available) const;

  void* data_;
  Dims shape_;
  Dims strides_;
  std::int64_t element_count_;
  Device device_;
  DType type_;
  bool dense_ = true;
  bool writable_ = true;
};

/// Dense host memory that starts as zeros. It is aligned for any vector unit, and in huge pages
/// when it is large. It can be moved but not copied, and goes wherever a Buffer does.
class KILN_API Array {
 public:
  /// Allocates the array. Throws ErrorCode::resource if there is not enough memory.
  Array(DType type, const Dims& shape);

  /// A dense copy of `source`, converted to `type` as `cast` converts.
  static Array copy_of(const Buffer& source, DType type);

  /// The element type.
  [[nodiscard]] DType type() const { return view_.type(); }
  /// The number of dimensions.
  [[nodiscard]] int rank() const { return view_.rank(); }
  /// The extent of each dimension.
  [[nodiscard]] const Dims& shape() const { return view_.shape(); }
  /// The product of the extents.
  [[nodiscard]] std::int64_t element_count() const { return view_.element_count(); }
  /// The address of the first element.
  [[nodiscard]] void* data() { return memory_.get(); }
  /// The address of the first element, read-only.
  [[nodiscard]] const void* data() const { return memory_.get(); }

  /// The elements in row-major order. Throws unless T is the array's type; the bits of f16 and bf16
  /// are std::uint16_t.
  template <detail::Element T>
  [[nodiscard]] std::span<T> values() {
    return {static_cast<T*>(data()), count_of(detail::type_of<T>())};
  }
  /// The elements in row-major order, read-only.
  template <detail::Element T>
  [[nodiscard]] std::span<const T> values() const {
    return {static_cast<const T*>(data()), count_of(detail::type_of<T>())};
  }

  /// A writable view of the array.
  operator Buffer() { return {data(), type(), shape()}; }
  /// A read-only view of the array.
  operator Buffer() const { return {data(), type(), shape()}; }

 private:
  struct Release {
    std::size_t bytes;
    KILN_API void operator()(void* memory) const;
  };

  [[nodiscard]] std::size_t count_of(DType wanted) const;

  std::unique_ptr<void, Release> memory_;
  Buffer view_;
};

}  // namespace kiln
