#include "dsl/library_call.h"

#include "dsl/ast.h"

namespace kiln {
namespace {

const LibraryCall*& users_call() {
  thread_local const LibraryCall* call = nullptr;
  return call;
}

}  // namespace

LibraryCall::LibraryCall(std::string_view operation, Location where)
    : operation_(operation),
      place_(place_of(where)),
      outermost_(inside_library_call() ? users_call() : this) {
  users_call() = outermost_;
}

LibraryCall::~LibraryCall() {
  if (outermost_ == this) users_call() = nullptr;
}

Tensor LibraryCall::result(const Tensor& tensor) const {
  ast::Handles::of(tensor)->internal = outermost_ != this;
  return tensor.named(std::string(operation_));
}

bool inside_library_call() { return users_call() != nullptr; }

Place user_place(Location where) {
  return inside_library_call() ? users_call()->place() : place_of(where);
}

}  // namespace kiln
