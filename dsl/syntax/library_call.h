// What sets a library operation apart from the same lines in a user's code: its errors name the
// caller's line, and the tensors inside it are internal.
#pragma once

#include <kiln/tensor.h>

#include <string_view>
#include <utility>

#include "dsl/place.h"

namespace kiln {

/// Lives for the length of one operation, on the calling thread. Operations may call each other.
class LibraryCall {
 public:
  LibraryCall(std::string_view operation, const Place& place);
  LibraryCall(std::string_view operation, Location where)
      : LibraryCall(operation, place_of(where)) {}
  LibraryCall(const LibraryCall&) = delete;
  LibraryCall& operator=(const LibraryCall&) = delete;
  ~LibraryCall();

  /// Names `tensor`, which was defined in this call, after the operation. It is no longer internal
  /// if the user made the call.
  [[nodiscard]] Tensor result(const Tensor& tensor) const;

  /// Throws ErrorCode::program, in the name of the operation that the user called.
  template <typename... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) const {
    fail_at(place(), ErrorCode::program, "{}: {}", outermost_->operation_,
            fmt::format(format, std::forward<Args>(args)...));
  }

  [[nodiscard]] const Place& place() const { return outermost_->place_; }

 private:
  std::string_view operation_;
  Place place_;
  const LibraryCall* outermost_;
};

bool inside_library_call();

/// `where`, unless that is inside a library call: then the place of the user's call.
Place user_place(Location where);

}  // namespace kiln
