// The greatest of some byte counts, of which many tend to be the same.
#pragma once

#include <algorithm>
#include <vector>

#include "ir/algebra/build.h"

namespace kiln::tile {

class Greatest {
 public:
  void include(const ir::Expr& bytes) {
    if (std::ranges::find(seen_, bytes) != seen_.end()) return;
    seen_.push_back(bytes);
    value_ = seen_.size() == 1 ? bytes : max(value_, bytes);
  }
  [[nodiscard]] const ir::Expr& value() const { return value_; }

 private:
  std::vector<ir::Expr> seen_;
  ir::Expr value_ = ir::integer(0);
};

}  // namespace kiln::tile
