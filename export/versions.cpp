#include "export/versions.h"

#include <algorithm>

#include "export/linking.h"
#include "jit/family.h"
#include "jit/parts.h"
#include "jit/shared_packing.h"
#include "tile/lower.h"

namespace kiln::exporting {
namespace {

using Role = Version::Role;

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

Versions versions_of_whole(jit::Request request) {
  std::vector<cache::Tuning> winners = jit::winners_of(request);
  const jit::Selection general = jit::select_plan(request, winners);
  Versions versions{request.problem, general.origin};
  const auto add = [&](Role role, const std::vector<planner::SizeClass>& classes,
                       const planner::Plan& plan) {
    versions.all.insert(versions.all.begin(),
                        {role, classes, schedules::schedule_from(plan.named), tile::lower(plan)});
  };
  add(Role::general, {}, general.plan);
  // A size that was only guessed is not worth a variant.
  const std::vector<std::int64_t>& typical = request.problem.typical;
  const runtime::KnownSizes usual =
      general.record ? runtime::KnownSizes(typical.begin(), typical.end()) : request.stated;
  if (!jit::may_have_variants(request) || usual == request.problem.fixed) return versions;
  const jit::Family family({request, general.origin, general.record}, std::move(winners));

  // As for a bound kernel: one version packs constants of the typical shapes, and the variant reads
  // what it has packed.
  jit::VariantKey packer =
      family.keys_of_constants(family.general_key(), sizes_of_constants(request.problem, usual))
          .front();
  const auto packers_plan = packer != family.general_key() ? family.plan(packer) : std::nullopt;
  if (packers_plan) add(Role::packer, packer.call.classes, *packers_plan);
  if (!packers_plan) packer = family.general_key();

  std::optional<jit::VariantKey> key = family.key_of_call(packer, typical, 0, true);
  for (std::size_t n = 0; key && n < key->call.classes.size(); ++n) {
    if (!usual[n]) key->call.classes[n] = {};
  }
  if (!key || key->call.classes.empty() || key->call == packer.call) return versions;
  if (!key->is_bound) {
    if (const auto plan = family.plan(*key)) add(Role::variant, key->call.classes, *plan);
  } else if (const auto shared = jit::plan_with_packing_of(packers_plan.value_or(general.plan),
                                                           family.candidates(*key))) {
    add(Role::variant, key->call.classes, shared->plan);
  }
  return versions;
}

// Each part runs its most particular version, up to `role`, so the sizes must suit them all.
std::optional<Version> linked(const jit::PartedRequest& request, std::span<const Versions> parts,
                              Role role) {
  Version whole{role, std::vector<planner::SizeClass>(request.whole.problem.typical.size())};
  std::vector<const tile::Module*> modules(request.partition.steps.size());
  std::vector<schedules::Directives> complete;
  bool is_needed = false;
  for (std::size_t part = 0; part < parts.size(); ++part) {
    const Version& own = *std::ranges::lower_bound(parts[part].all, role, {}, &Version::role);
    is_needed |= own.role == role;
    complete.push_back(schedules::directives_of(own.schedule));
    for (const int step : request.parts[part].steps) {
      modules[step] = own.module.get();
      for (std::size_t n = 0; const auto& [least, most, multiple] : own.classes) {
        const int size = request.partition.steps[step].sizes[n++];
        if (request.partition.program->sizes[size].is_counter) continue;
        planner::SizeClass& both = whole.classes[size];
        both = {std::max(both.least, least), std::min(both.most, most),
                std::max(both.multiple, multiple)};
      }
    }
  }
  const auto is_empty = [](const planner::SizeClass& each) { return each.least > each.most; };
  if (!is_needed || std::ranges::any_of(whole.classes, is_empty)) return std::nullopt;
  if (role == Role::general) whole.classes.clear();
  whole.schedule = jit::schedule_of_parts(request, complete);
  whole.module = std::make_shared<const tile::Module>(link_modules(
      request.originals.empty() ? request.whole.problem.program : request.partition.program,
      request.partition, modules, request.originals));
  return whole;
}

}  // namespace

Versions versions_of(const jit::Request& request) {
  const std::optional<jit::PartedRequest> parted = jit::cut_unless_tuned_whole(request);
  if (!parted) return versions_of_whole(request);
  std::vector<Versions> parts;
  std::vector<ScheduleOrigin> origins;
  for (const jit::Part& part : parted->parts)
    origins.push_back(parts.emplace_back(versions_of_whole(part.request)).origin);
  Versions versions{request.problem, jit::origin_of_parts(origins)};
  for (const Role role : {Role::variant, Role::packer, Role::general}) {
    if (auto version = linked(*parted, parts, role)) versions.all.push_back(std::move(*version));
  }
  return versions;
}

}  // namespace kiln::exporting
