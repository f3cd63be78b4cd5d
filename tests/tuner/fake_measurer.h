// A made-up space, and a measurer for it with a made-up clock.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "tuner/measure/measurer.h"
#include "tuner/search/space.h"

namespace kiln::tuner {

/// Three knobs from 1 to 8, each 4 by default. They are the tiles of a stage's axes.
inline planner::Plan three_tiles(const planner::Choices& choices) {
  planner::Plan plan;
  Schedule schedule;
  for (const char* axis : {"a", "b", "c"}) {
    const std::int64_t value = choices.contains(axis) ? choices.at(axis) : 4;
    plan.knobs.push_back({axis, {4, 5, 3, 6, 2, 7, 1, 8}, value});
    schedule["Y"].tile(axis, value);
  }
  plan.numbered = plan.named = schedules::directives_of(schedule);
  return plan;
}

inline std::string tiles_in(const std::string& schedule) {
  const schedules::Directives directives = schedules::parse_directives(schedule, "");
  std::string tiles;
  for (const auto& tile : directives.stages[0].tiles) tiles += std::to_string(tile.number[0]);
  return tiles;
}

inline Plan plan_of(const std::string& tiles) {
  return three_tiles({{"a", tiles[0] - '0'}, {"b", tiles[1] - '0'}, {"c", tiles[2] - '0'}});
}

/// Its "object code" is the three tiles, such as "444".
struct FakeMeasurer : Measurer {
  [[nodiscard]] int compile_slots() const override { return cores; }
  [[nodiscard]] int timing_slots() const override { return hosts; }

  void submit(int ticket, int /*part*/, const std::string& schedule) override {
    ++compiles[tiles_in(schedule)];
    queue.push_back({ticket, generate(tiles_in(schedule))});
  }

  std::vector<CompileResult> collect(Timeouts timeouts) override {
    clock += std::clamp(timeouts.budget, Seconds(), compiling);
    if (timeouts.budget < compiling) return {};
    return std::exchange(queue, {});
  }

  Seconds prepare_whole(const std::vector<std::string_view>& /*defaults*/,
                        Timeouts /*timeouts*/) override {
    clock += preparing;
    return preparing;
  }

  std::vector<double> time_wholes(std::span<const WholeCode> wholes,
                                  const InterleaveOptions& options,
                                  Timeouts /*timeouts*/) override {
    ++confirmations;
    const auto sample = [&](std::size_t whole, Seconds duration) {
      const double seconds = whole_cost(wholes[whole]);
      clock += std::max(duration, Seconds(seconds));
      return seconds;
    };
    return tuner::time_interleaved(wholes.size(), sample, options, [&] { return clock; });
  }

  Seconds prepare(int part, std::string_view object, Timeouts /*timeouts*/) override {
    clock += preparing;
    verify(part, object, {});
    return Seconds(part_cost(part, std::string(object)));
  }

  std::vector<double> time_interleaved(int part, const std::vector<std::string_view>& objects,
                                       const InterleaveOptions& options,
                                       Timeouts timeouts) override {
    if (objects.size() > capacity) throw Failure(Outcome::skipped, "out of memory");
    const auto sample = [&](std::size_t kernel, Seconds duration) {
      const std::string object(objects[kernel]);
      if (object == crashes) throw Failure(Outcome::crashed, "it crashed");
      if (object == hangs) {
        clock += std::min(timeouts.hang, timeouts.budget);
        throw Failure(timeouts.hang < timeouts.budget ? Outcome::hung : Outcome::unfinished,
                      "it hung");
      }
      ++samples[object];
      const double seconds = part_cost(part, object) * slowness();
      clock += std::max(duration, Seconds(seconds));
      return seconds;
    };
    return tuner::time_interleaved(objects.size(), sample, options, [&] { return clock; });
  }

  bool verify(int part, std::string_view object, Timeouts /*timeouts*/) override {
    clock += Seconds(part_cost(part, std::string(object))) + (preparing / 4);
    if (object == wrong) throw Failure(Outcome::wrong, "it gave a wrong answer");
    return object != unconfirmed;
  }

  /// The comparisons run at once.
  void compare_all(std::span<const Comparison> comparisons, const OnResult& on_result) override {
    const Seconds start = clock;
    for (std::size_t place = 0; place < comparisons.size(); ++place) {
      const Seconds latest = std::exchange(clock, start);
      const ComparisonResult result = compare(*this, comparisons[place]);
      clock = std::max(clock, latest);
      on_result(place, result);
    }
  }

  Seconds now() override { return clock; }

  SearchSpace space{three_tiles, [](const std::string& text) { return plan_of(tiles_in(text)); }};
  int cores = 1;
  int hosts = 1;
  /// How many kernels fit in memory at once.
  std::size_t capacity = 99;
  Seconds compiling = Seconds(0.1);
  Seconds preparing = {};
  std::vector<CompileResult> queue;
  /// A bowl whose bottom is "726".
  std::function<double(const std::string&)> cost = [](const std::string& tiles) {
    return 1e-3 *
           (10 + std::abs(tiles[0] - '7') + std::abs(tiles[1] - '2') + std::abs(tiles[2] - '6'));
  };
  std::function<double(int, const std::string&)> part_cost = [this](int, const std::string& tiles) {
    return cost(tiles);
  };
  std::function<double(const WholeCode&)> whole_cost;
  int confirmations = 0;
  std::function<std::string(const std::string&)> generate = std::identity();
  std::function<double()> slowness = [] { return 1.0; };
  std::string crashes, hangs, wrong, unconfirmed;
  std::map<std::string, int> compiles, samples;
  Seconds clock = {};
};

}  // namespace kiln::tuner
