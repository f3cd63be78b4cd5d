// Directives as text.
#include <fmt/core.h>

#include "schedules/access.h"
#include "schedules/directives.h"

namespace kiln::schedules {
namespace {

constexpr std::size_t kLineWidth = 100;

template <typename Item, typename Spell>
std::string list(const std::vector<Item>& items, const Spell& spell) {
  std::string text;
  for (const Item& item : items) text += (text.empty() ? "" : ", ") + spell(item);
  return text;
}

std::string axes_text(const std::vector<AxisName>& axes) {
  return list(axes, [](const AxisName& axis) { return spelling(axis); });
}

std::string number_text(const Number& number) {
  const std::string values = list(
      number, [](std::int64_t value) { return value == kWhole ? "whole" : std::to_string(value); });
  return number.size() == 1 ? values : fmt::format("one_of({})", values);
}

std::string count_text(std::string_view verb, const AxisNumber& count) {
  return fmt::format("{}({}, {})", verb, spelling(count.axis), number_text(count.number));
}

std::string loop_text(const std::optional<LoopName>& loop) {
  if (!loop) return "";
  return ", at=" + spelling(loop->axis) +
         (loop->level ? fmt::format(", level={}", *loop->level) : "");
}

std::string placement_text(const Placement& placement) {
  if (placement.kind == Placement::Kind::fused) {
    return fmt::format("fuse_into({}{})", spelling(placement.consumer), loop_text(placement.at));
  }
  return placement.kind == Placement::Kind::inlined ? "inlined()" : "in_memory()";
}

std::string staging_text(const Staging& staging) {
  std::string_view verb = "stage";
  if (staging.kind == Staging::Kind::once) verb = "stage_once";
  if (staging.kind == Staging::Kind::in_place) verb = "read_in_place";
  return fmt::format("{}({}{}{})", verb, spelling(staging.tensor),
                     staging.kind == Staging::Kind::per_block ? loop_text(staging.at) : "",
                     staging.along ? ", along=" + spelling(*staging.along) : "");
}

/// From the outside in, which is the order in which they take effect.
std::vector<std::string> verbs_of(const StageDirectives& stage) {
  std::vector<std::string> verbs;
  if (stage.placement) verbs.push_back(placement_text(*stage.placement));
  if (stage.split) verbs.push_back(count_text("split", *stage.split));
  for (const auto& [axis, sizes] : stage.blocks) {
    verbs.push_back(fmt::format("block({}, {})", spelling(axis), list(sizes, number_text)));
  }
  for (const AxisNumber& tile : stage.tiles) verbs.push_back(count_text("tile", tile));
  if (!stage.order.empty()) verbs.push_back(fmt::format("order({})", axes_text(stage.order)));
  if (const auto& axes = stage.parallel) {
    verbs.push_back(axes->empty() ? "serial()" : fmt::format("parallel({})", axes_text(*axes)));
  }
  if (stage.persistent) verbs.emplace_back(*stage.persistent ? "persistent()" : "transient()");
  if (stage.cluster) verbs.push_back(count_text("cluster", *stage.cluster));
  if (const auto& axes = stage.vectorize) {
    verbs.push_back(axes->empty() ? "scalar()" : fmt::format("vectorize({})", axes_text(*axes)));
  }
  for (const AxisNumber& unroll : stage.unrolls) verbs.push_back(count_text("unroll", unroll));
  for (const Staging& staging : stage.stagings) verbs.push_back(staging_text(staging));
  if (stage.past_cache)
    verbs.emplace_back(*stage.past_cache ? "write_past_cache()" : "write_to_cache()");
  return verbs;
}

std::string statements(const std::vector<StageDirectives>& stages) {
  std::string text;
  for (const StageDirectives& stage : stages) {
    const std::vector<std::string> verbs = verbs_of(stage);
    if (verbs.empty()) continue;
    std::string line = spelling(stage.stage);
    for (const std::string& verb : verbs) {
      if (&verb != &verbs.front() && line.size() + verb.size() >= kLineWidth) {
        text += line + "\n";
        line = "  ";
      }
      line += "." + verb;
    }
    text += line + "\n";
  }
  return text;
}

}  // namespace

std::string spelling(const StageName& stage) {
  return stage.name.empty() ? fmt::format("%{}", stage.number) : stage.name;
}

std::string spelling(const AxisName& axis) {
  return axis.name.empty() ? std::to_string(axis.position) : axis.name;
}

std::string to_text(const Directives& directives) {
  std::string text = fmt::format("kiln schedule {}\n", directives.parts.empty() ? 1 : kTextVersion);
  text += statements(directives.stages);
  for (const PartDirectives& part : directives.parts)
    text += fmt::format("part p{}\n{}", part.fingerprint, statements(part.stages));
  return text;
}

}  // namespace kiln::schedules
