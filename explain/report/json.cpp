#include "explain/report/json.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "explain/report/descriptions.h"

namespace kiln::report {
namespace {

using Json = nlohmann::ordered_json;

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

Json traffic_json(const std::vector<Traffic>& traffic) {
  Json object = Json::object();
  for (const auto& [tensor, bytes] : traffic) object[tensor] = object.value(tensor, 0.0) + bytes;
  return object;
}

Json verdict_json(const Explanation::Verdict& verdict, const analysis::Roof& roof) {
  return {{"bound", to_string(verdict.bound)},
          {"median_s", verdict.seconds},
          {"ceiling_s", roof.seconds},
          {"share", verdict.share},
          {"peak", roof.peak},
          {"level", roof.level},
          {"advice", verdict.advice}};
}

Json group_json(const Group& group) {
  Json object = {{"name", group.name},
                 {"count", group.count},
                 {"tensors", group.tensors},
                 {"reads", traffic_json(group.reads)},
                 {"writes", traffic_json(group.writes)},
                 {"why_apart", group.why_apart},
                 {"in_order", group.in_order},
                 {"operations", group.operations},
                 {"bytes", group.bytes},
                 {"intensity", group.intensity()},
                 {"repeated_operations", group.repeated_operations},
                 {"packed_bytes", group.packed_bytes},
                 {"verdict", group.verdict ? verdict_json(*group.verdict, group.roof) : Json()}};
  for (const codegen::KernelUsage& kernel : group.kernels)
    object["kernels"].push_back(kernel.function);
  return object;
}

Json ceilings_json(const Ceilings& ceilings) {
  Json object = {{"threads", ceilings.threads},
                 {"call_s", ceilings.call_seconds},
                 {"launch_s", ceilings.launch_seconds}};
  for (const auto& [name, rate] : ceilings.peaks) object["operations_per_s"][name] = rate;
  for (const Ceilings::Level& level : ceilings.levels) {
    object["levels"][level.name] = {
        {"capacity_bytes", std::isinf(level.capacity_bytes) ? Json() : Json(level.capacity_bytes)},
        {"read_bytes_per_s", level.read_bytes_per_second},
        {"copy_bytes_per_s", level.copy_bytes_per_second}};
  }
  return object;
}

Json kernel_json(const codegen::KernelUsage& usage) {
  return {{"name", usage.function},
          {"blocks", usage.blocks},
          {"threads", usage.threads},
          {"registers", usage.registers},
          {"spill_bytes", usage.spill_bytes},
          {"stack_bytes", usage.stack_bytes},
          {"shared_bytes", usage.shared_bytes}};
}

Json part_json(const PartProfile& part) {
  Json groups = Json::array();
  for (std::size_t own = 0; own < part.group_count; ++own) groups.push_back(part.first_group + own);
  return {{"name", part.name},
          {"fingerprint", part.fingerprint},
          {"count", part.count},
          {"median_s", or_null(part.seconds)},
          {"share", part.seconds ? Json(part.share) : Json()},
          {"schedule", to_string(part.origin)},
          {"groups", groups}};
}

}  // namespace

std::string json_of(const Explanation& explanation,
                    const std::vector<std::pair<std::string, std::string>>& more) {
  const Profile& profile = analysis::profile_of(explanation);
  Json object = {{"sizes", Json::object()},
                 {"chip", profile.chip},
                 {"fast_math", profile.fast_math},
                 {"median_s", or_null(profile.seconds)},
                 {"why_unmeasured", profile.why_unmeasured},
                 {"busy_share", profile.busy_share},
                 {"groups", Json::array()},
                 {"parts", Json::array()},
                 {"ceilings", profile.ceilings ? ceilings_json(*profile.ceilings) : Json()},
                 {"schedule", to_string(explanation.origin())},
                 {"schedule_text", to_string(explanation.schedule())},
                 {"workspace_bytes", or_null(explanation.workspace_bytes())}};
  for (const auto& [name, value] : explanation.sizes()) object["sizes"][name] = value;
  for (const Group& group : profile.groups) object["groups"].push_back(group_json(group));
  for (const auto& [name, index, steps, block, has_until, is_in_registers] : profile.loops) {
    object["iterations"].push_back({{"name", name},
                                    {"index", index},
                                    {"steps", steps},
                                    {"block", block},
                                    {"until", has_until},
                                    {"in_registers", is_in_registers}});
  }
  if (profile.is_gpu) object["kernels"] = Json::array();
  for (std::size_t n = 0; n < profile.parts.size(); ++n) {
    if (profile.is_parted) object["parts"].push_back(part_json(profile.parts[n]));
    for (const codegen::KernelUsage& usage : profile.parts[n].kernels) {
      object["kernels"].push_back(kernel_json(usage));
      if (profile.is_parted) object["kernels"].back()["part"] = n;
    }
  }
  for (const auto& [name, text] : more) object[name] = text;
  return object.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace kiln::report

std::string kiln::to_json(const Explanation& explanation) {
  return report::json_of(explanation, {});
}
