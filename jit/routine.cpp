// The routine of a program that is one kernel.
#include "jit/routine.h"

#include <algorithm>

#include "jit/compile.h"
#include "jit/distance.h"
#include "jit/variants.h"
#include "planner/size_classes.h"
#include "runtime/binding.h"
#include "support/fail.h"

namespace kiln::jit {
namespace {

/// Some code, its variants, and the constants that it has packed. The last two may be null.
struct Version {
  const runtime::Executable* code = nullptr;
  const Variants* variants = nullptr;
  std::unique_ptr<const runtime::Binding> binding = {};
};

class CodeRoutine final : public Routine {
 public:
  explicit CodeRoutine(Compiled compiled) : compiled_(std::move(compiled)) {
    versions_.push_back({compiled_.executable.get(), compiled_.variants.get()});
  }

  CodeRoutine(Compiled compiled, std::span<const Buffer> constants)
      : compiled_(std::move(compiled)) {
    const auto add = [&](const runtime::Executable& packer, const Variants* variants) {
      versions_.push_back(
          {&packer, variants, std::make_unique<runtime::Binding>(packer, constants)});
    };
    if (!compiled_.variants) {
      add(*compiled_.executable, nullptr);
      return;
    }
    const runtime::KnownSizes known =
        runtime::sizes_of_constants(*compiled_.executable, constants).known();
    for (const Variants* packer : compiled_.variants->for_constants(known))
      add(packer->base(), packer);
  }

  const runtime::Signature& signature() const override { return *compiled_.executable; }

  std::shared_ptr<const Routine> bind(std::span<const Buffer> constants) const override {
    return std::make_shared<const CodeRoutine>(compiled_, constants);
  }

  bool lacks_code(const runtime::CallLayout& layout) const override {
    const auto& [code, variants, binding] = nearest(layout.sizes);
    return variants != nullptr &&
           variants->would_add(layout.sizes, layout.stride_divisor, binding != nullptr);
  }

  std::unique_ptr<runtime::Launcher> launcher(runtime::CallLayout layout) const override {
    const auto& [base, variants, binding] = nearest(layout.sizes);
    const runtime::Executable& code =
        variants != nullptr
            ? variants->for_call(layout.sizes, layout.stride_divisor, binding != nullptr)
            : *base;
    expect(planner::admits(code.problem.classes, layout.sizes) &&
               layout.stride_divisor % code.problem.stride_multiple == 0,
           "a call is outside the class of its code");
    auto constants = binding ? binding->packed(layout.sizes) : nullptr;
    return code.launcher({std::move(layout),
                          binding ? runtime::Phases::compute : runtime::Phases::pack_and_compute,
                          std::move(constants), compiled_.executable.get()});
  }

 private:
  [[nodiscard]] const Version& nearest(std::span<const std::int64_t> sizes) const {
    if (versions_.size() == 1) return versions_.front();
    const runtime::KnownSizes known(sizes.begin(), sizes.end());
    return *std::ranges::min_element(versions_, {}, [&](const Version& version) {
      return distance(known, version.code->problem.typical);
    });
  }

  Compiled compiled_;
  /// Each tuned schedule packs the constants in its own way, so a bound routine may have several.
  std::vector<Version> versions_;
};

}  // namespace

std::shared_ptr<const Routine> routine_of(Compiled compiled) {
  return std::make_shared<const CodeRoutine>(std::move(compiled));
}

}  // namespace kiln::jit
