// The operations on whole tensors that text can call.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "dsl/parser/arguments.h"

namespace kiln::parser {

struct Results {
  Results(const Tensor& one) : tensors{one} {}
  Results(const TopKResult& top) : tensors{top.values, top.positions} {}

  std::vector<Tensor> tensors;
};

struct Operation {
  std::string_view name;
  /// The names of its parameters, with spaces between them. Those after a `|` may be left out.
  std::string_view signature;
  std::function<Results(const Arguments&)> call;
};

/// Null if there is none.
const Operation* find_operation(std::string_view name);

}  // namespace kiln::parser
