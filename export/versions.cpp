#include "export/versions.h"

#include <algorithm>

#include "jit/family.h"
#include "jit/shared_packing.h"
#include "tile/lower.h"

namespace kiln::exporting {
namespace {

// Those that the function which binds the constants is given, at their usual values.
runtime::KnownSizes sizes_of_constants(const planner::Problem& problem,
                                       const runtime::KnownSizes& usual) {
  const jit::Classifier classifier(problem);
  runtime::KnownSizes known = problem.fixed;
  for (std::size_t n = 0; n < known.size(); ++n) {
    if (classifier.shapes_constants(n)) known[n] = usual[n];
  }
  return known;
}

}  // namespace

std::vector<Version> versions_of(const jit::Request& request, const jit::Selection& general,
                                 std::vector<cache::Tuning> winners) {
  std::vector<Version> versions = {{{}, general.plan, tile::lower(general.plan)}};
  // A size that was only guessed is not worth a variant.
  const std::vector<std::int64_t>& typical = request.problem.typical;
  const runtime::KnownSizes usual =
      general.record ? runtime::KnownSizes(typical.begin(), typical.end()) : request.stated;
  if (!jit::may_have_variants(request) || usual == request.problem.fixed) return versions;
  const jit::Family family({request, general.origin, general.record}, std::move(winners));
  const auto add = [&](const jit::VariantKey& key) {
    const std::optional<planner::Plan> plan = family.plan(key);
    if (plan) versions.push_back({key.call.classes, *plan, tile::lower(*plan)});
    return plan.has_value();
  };

  // As for a bound kernel: one version packs constants of the typical shapes, and the variant reads
  // what it has packed.
  jit::VariantKey packer =
      family.keys_of_constants(family.general_key(), sizes_of_constants(request.problem, usual))
          .front();
  if (packer != family.general_key() && !add(packer)) packer = family.general_key();
  std::optional<jit::VariantKey> key = family.key_of_call(packer, typical, 0, true);
  for (std::size_t n = 0; key && n < key->call.classes.size(); ++n) {
    if (!usual[n]) key->call.classes[n] = {};
  }
  if (key && !key->call.classes.empty() && key->call != packer.call) {
    if (!key->is_bound) {
      add(*key);
    } else if (auto shared =
                   jit::plan_with_packing_of(versions.back().plan, family.candidates(*key))) {
      versions.push_back({key->call.classes, std::move(shared->plan), std::move(shared->module)});
    }
  }
  std::ranges::reverse(versions);
  return versions;
}

}  // namespace kiln::exporting
