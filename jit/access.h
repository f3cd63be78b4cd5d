// The private side of this layer's public handles.
#pragma once

#include <kiln/explain.h>
#include <kiln/kernel.h>

#include <memory>
#include <utility>

namespace kiln::jit {

struct Access {
  static Kernel kernel(std::shared_ptr<const Runner> runner) { return Kernel(std::move(runner)); }
  static Explanation explanation(std::shared_ptr<const Findings> findings) {
    return Explanation(std::move(findings));
  }
  static const Findings& findings(const Explanation& explanation) { return *explanation.findings_; }
};

}  // namespace kiln::jit
