#include "dsl/syntax/library_call.h"

#include "dsl/syntax/ast.h"

namespace kiln {
namespace {

const LibraryCall*& users_call() {
  thread_local const LibraryCall* call = nullptr;
  return call;
}

}  // namespace

LibraryCall::LibraryCall(std::string_view operation, const Place& place)
    : operation_(operation),
      place_(place),
      outermost_(inside_library_call() ? users_call() : this) {
  users_call() = outermost_;
}

LibraryCall::~LibraryCall() {
  if (outermost_ == this) users_call() = nullptr;
}

Tensor LibraryCall::result(const Tensor& tensor) const {
  ast::Handles::of(tensor)->internal = outermost_ != this;
  // In CamelCase, so that in text it does not hide the function of the same name.
  std::string name;
  bool starts_word = true;
  for (const char c : operation_) {
    if (c != '_')
      name += starts_word && c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
    starts_word = c == '_';
  }
  return tensor.named(name);
}

bool inside_library_call() { return users_call() != nullptr; }

Place user_place(Location where) {
  return inside_library_call() ? users_call()->place() : place_of(where);
}

}  // namespace kiln
