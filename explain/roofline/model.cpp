#include "explain/roofline/model.h"

#include <fmt/core.h>

#include <map>
#include <tuple>

#include "support/types.h"

namespace kiln::analysis {
namespace {

/// The part of a shared cache that one kernel can count on keeping.
constexpr double kOfSharedCache = 0.75;

/// Products count against the peak of a matrix or dot-product instruction, where there is one.
std::map<std::string, double> operations_by_peak(const Operations& operations,
                                                 const Ceilings& ceilings, bool tf32) {
  std::map<std::string, double> counts;
  for (const auto& [type, count] : operations.by_type) counts[std::string(to_string(type))] = count;
  for (const auto& [type, count] : operations.in_products) {
    const std::string name = fmt::format(
        "{} products", type == f32 && tf32 ? "tf32" : to_string(type == u8 ? i8 : type));
    if (ceilings.rate_of(name) == 0) continue;
    counts[name] += count;
    double& plain = counts[std::string(to_string(arithmetic_type(type)))];
    plain = std::max(plain - count, 0.0);
  }
  return counts;
}

}  // namespace

RooflineModel::RooflineModel(const GroupWork& group, const Ceilings& ceilings, bool tf32)
    : ceilings_(ceilings),
      bytes_(group.bytes()),
      cold_bytes_(group.cold_bytes),
      evicted_bytes_(group.evicted_bytes) {
  for (const TensorAccess& write : group.writes) written_bytes_ += write.bytes;
  double most = 0;
  for (const auto& [name, count] : operations_by_peak(group.least, ceilings, tf32)) {
    compute_seconds_ += count / ceilings.rate_of(name);
    if (count > most) std::tie(most, main_peak_) = std::pair(count, name);
  }
}

LowerBounds RooflineModel::lower_bounds(double threads, int launches) const {
  const double part = threads / ceilings_.threads;
  const auto level_for = [&](double bytes) -> const Ceilings::Level& {
    return *std::ranges::find_if(ceilings_.levels, [&](auto& one) {
      return bytes <= one.capacity_bytes * (one.per_thread ? part : kOfSharedCache);
    });
  };
  const auto seconds_at = [&](const Ceilings::Level& level, double copied, double read) {
    const double seconds =
        (copied / level.copy_bytes_per_second) + (read / level.read_bytes_per_second);
    return level.per_thread ? seconds / part : seconds;
  };
  const double warm_bytes = std::max(bytes_ - cold_bytes_, 0.0);
  const double copied = std::min(2 * written_bytes_, warm_bytes);
  const Ceilings::Level& near = level_for(warm_bytes);
  const Ceilings::Level& far = level_for(bytes_ + evicted_bytes_);
  const double warm = seconds_at(near, copied, warm_bytes - copied);
  const double cold = seconds_at(far, 0, cold_bytes_);
  return {compute_seconds_ / part, warm + cold,
          ceilings_.call_seconds + (launches * ceilings_.launch_seconds),
          cold > warm ? &far : &near};
}

}  // namespace kiln::analysis
