#include "jit/records.h"

#include <algorithm>
#include <cmath>

#include "support/build_id.h"
#include "support/fail.h"
#include "support/log.h"

namespace kiln::jit {
namespace {

/// Spells a schedule's names as the program's canonical numbers.
class NameRemover {
 public:
  explicit NameRemover(const ir::Program& program) : program_(program) {}

  void operator()(schedules::StageDirectives& stage) const {
    (*this)(stage.stage);
    (*this)(stage.placement);
    (*this)(stage.split);
    (*this)(stage.blocks);
    (*this)(stage.tiles);
    (*this)(stage.unrolls);
    (*this)(stage.order);
    (*this)(stage.parallel);
    (*this)(stage.vectorize);
    (*this)(stage.stagings);
  }

 private:
  void operator()(schedules::StageName& stage) const {
    if (stage.name.empty()) return;
    const std::optional<int> tensor = find_tensor(program_, stage);
    stage.name = tensor ? fmt::format("t{}", *tensor) : "?";
  }

  /// Indices of different stages may have one name, but no stage has two of them.
  void operator()(schedules::AxisName& axis) const {
    if (axis.name.empty()) return;
    std::string numbers;
    for (std::size_t index = 0; index < program_.indices.size(); ++index) {
      if (program_.indices[index].name == axis.name) numbers += fmt::format("i{}", index);
    }
    axis.name = numbers.empty() ? "?" : numbers;
  }

  void operator()(schedules::Placement& placement) const {
    (*this)(placement.consumer);
    (*this)(placement.at);
  }

  void operator()(schedules::Staging& staging) const {
    (*this)(staging.tensor);
    (*this)(staging.at);
    (*this)(staging.along);
  }

  template <typename AboutAxis>
  void operator()(AboutAxis& said) const {
    (*this)(said.axis);
  }

  template <typename Part>
  void operator()(std::optional<Part>& part) const {
    if (part) (*this)(*part);
  }

  template <typename Part>
  void operator()(std::vector<Part>& parts) const {
    for (Part& part : parts) (*this)(part);
  }

  const ir::Program& program_;
};

/// On one line. Empty if it leaves everything open.
std::string partial_text(const Request& request) {
  schedules::Directives partial = request.partial;
  std::ranges::for_each(partial.stages, NameRemover(*request.problem.program));
  std::string text = schedules::to_text(partial);
  text.erase(0, text.find('\n') + 1);
  if (!text.empty()) text.pop_back();
  std::erase(text, ' ');
  std::ranges::replace(text, '\n', ' ');
  return text;
}

std::string layouts_text(const schedules::Problem& problem) {
  std::string text;
  for (std::size_t argument = 0; argument < problem.strided.size(); ++argument) {
    if (problem.strided[argument]) {
      text += fmt::format("{} {}", text.empty() ? "strided" : "", argument);
    }
  }
  return text;
}

/// The sum over the stated sizes of how many doublings apart they are. Nothing if one of them is
/// more than a doubling away, where other blocks and another split among threads are likely better.
std::optional<double> distance(const KnownSizes& stated, const std::vector<std::int64_t>& tuned) {
  if (tuned.size() != stated.size()) return std::nullopt;
  double sum = 0;
  for (std::size_t size = 0; size < tuned.size(); ++size) {
    if (tuned[size] < 0 || tuned[size] > ir::kMaxExtent) return std::nullopt;
    const std::int64_t wanted = stated[size].value_or(tuned[size]);
    const auto [less, more] = std::minmax(wanted, tuned[size]);
    if (more > 2 * less) return std::nullopt;
    if (more != less) sum += std::log2(static_cast<double>(more) / static_cast<double>(less));
  }
  return sum;
}

/// With their distances, the nearest first, and then the newest.
std::vector<std::pair<double, cache::Tuning>> near_tunings(const Request& request) {
  if (!request.store) return {};
  cache::TuningKey key = tuning_key(request);
  std::vector<std::pair<double, cache::Tuning>> near;
  for (cache::Tuning& tuning : request.store->tunings_of(key.fingerprint)) {
    key.sizes = tuning.key.sizes;
    const std::optional<double> apart = distance(request.stated, key.sizes);
    if (apart && tuning.key == key) near.emplace_back(*apart, std::move(tuning));
  }
  std::ranges::stable_sort(
      near, {}, [](const auto& entry) { return std::pair(entry.first, -entry.second.saved_at); });
  return near;
}

}  // namespace

cache::TuningKey tuning_key(const Request& request) {
  const schedules::Problem& problem = request.problem;
  return {.fingerprint = ir::fingerprint(*problem.program),
          .sizes = problem.typical,
          .layouts = layouts_text(problem),
          .device = kind_of(request.target),
          .chip = chip_of(request.target),
          .threads = problem.machine.threads,
          .partial = partial_text(request)};
}

std::string code_conditions(const Request& request) {
  const schedules::Problem& problem = request.problem;
  std::string sizes;
  for (std::size_t size = 0; size < problem.typical.size(); ++size) {
    sizes += fmt::format("{}{} ", problem.fixed[size] ? '=' : '~', problem.typical[size]);
  }
  // Two cores with the same features and caches still get their instructions in different orders.
  const auto* host = std::get_if<cpu::Target>(&request.target);
  return fmt::format("{}\n{}\n{}\n{} threads\n{}\nordered for {}\nkiln {}\n",
                     ir::fingerprint(*problem.program), sizes, layouts_text(problem),
                     problem.machine.threads, signature_of(request.target),
                     host != nullptr ? host->tuning : "", build_id());
}

std::string binary_key(const Request& request, const schedules::Plan& plan) {
  return code_conditions(request) + schedules::to_text(plan.numbered);
}

Selection select_plan(Request& request) {
  for (auto& [apart, tuning] : near_tunings(request)) {
    schedules::Problem problem = request.problem;
    for (std::size_t size = 0; size < problem.typical.size(); ++size) {
      problem.typical[size] = request.stated[size].value_or(tuning.key.sizes[size]);
    }
    try {
      schedules::Plan plan =
          schedules::plan(problem, schedules::parse_directives(tuning.schedule, "<cache>"));
      request.problem = std::move(problem);
      return {std::move(plan), apart == 0 ? ScheduleOrigin::tuned : ScheduleOrigin::nearest,
              std::move(tuning)};
    } catch (const Error& error) {
      // A schedule for other sizes was never promised to fit these.
      (apart == 0 ? warn : log_step)(
          fmt::format("the tuned schedule for {} cannot be used: {}", tuning.label, error.what()));
    }
  }
  return {schedules::plan(request.problem, request.partial),
          partial_text(request).empty() ? ScheduleOrigin::automatic : ScheduleOrigin::given};
}

}  // namespace kiln::jit
