// What an Explanation holds.
#pragma once

#include <kiln/explain.h>

#include <cstddef>
#include <memory>
#include <optional>

#include "explain/account.h"
#include "jit/records.h"
#include "jit/request.h"

namespace kiln::analysis {

struct Findings {
  jit::Request request;
  jit::Selection selection;
  std::shared_ptr<const tile::Module> module;
  std::optional<std::size_t> workspace_bytes;
  Account account;

  static Explanation handle(std::shared_ptr<const Findings> findings) {
    return Explanation(std::move(findings));
  }
  static const Findings& of(const Explanation& explanation) { return *explanation.findings_; }
};

}  // namespace kiln::analysis
