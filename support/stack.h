// A large stack for the passes that recurse over expressions, whatever stack their caller has.
#pragma once

#include <functional>
#include <optional>
#include <type_traits>

namespace kiln {

/// Calls `work` with stack enough for the deepest expression that a program may have: on this
/// thread if it has that, and otherwise on another while this one waits. It passes exceptions on,
/// std::bad_alloc as ErrorCode::resource. Floats are in their default mode, for folding constants.
void run_with_large_stack(const std::function<void()>& work);

template <typename Work>
auto with_large_stack(const Work& work) {
  std::optional<std::invoke_result_t<Work>> result;
  run_with_large_stack([&] { result.emplace(work()); });
  return std::move(result).value();
}

}  // namespace kiln
