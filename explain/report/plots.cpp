#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <set>

#include "explain/report/descriptions.h"
#include "explain/report/figures.h"
#include "explain/report/format.h"

namespace kiln::report {
namespace {

constexpr double kLeft = 92;
constexpr double kRight = kFigureWidth - 20;
constexpr double kTop = 14;

/// From values to places along one side of a plot.
struct Scale {
  double low;
  double high;
  double from;
  double to;
  bool is_logarithmic = true;

  double operator()(double value) const {
    value = std::clamp(value, low, high);
    const double along = is_logarithmic ? std::log(value / low) / std::log(high / low)
                                        : (value - low) / (high - low);
    return from + (along * (to - from));
  }

  [[nodiscard]] std::vector<double> ticks() const {
    std::vector<double> values;
    if (is_logarithmic && high > 5 * low) {
      for (int power = static_cast<int>(std::floor(std::log10(low))); power <= std::log10(high);
           ++power) {
        for (const double factor : high > 300 * low ? std::vector{1.0} : std::vector{1.0, 2.0, 5.0})
          values.push_back(factor * std::pow(10, power));
      }
    } else {
      const double unit = std::pow(10, std::floor(std::log10((high - low) / 4)));
      const double units = (high - low) / unit;
      const double step = unit * (units > 20 ? 5 : units > 8 ? 2 : 1);
      for (int n = static_cast<int>(low / step); n * step <= high; ++n) values.push_back(n * step);
    }
    std::erase_if(values, [&](double value) { return value < low || value > high; });
    return values;
  }
};

struct Axis {
  Scale scale;
  std::string_view title;
  std::function<std::string(double)> spell;
};

Markup plot(std::string_view name, const Axis& x, const Axis& y, const Markup& marks) {
  const double bottom = y.scale.from;
  Markup frame;
  for (const double tick : x.scale.ticks()) {
    frame += markup(
        R"(<path class="grid" d="M{0} {1}V{2}"/><text class="middle" x="{0}" y="{3}">{4}</text>)",
        x.scale(tick), kTop, bottom, bottom + 18, x.spell(tick));
  }
  for (const double tick : y.scale.ticks()) {
    frame += markup(
        R"(<path class="grid" d="M{0} {1}H{2}"/><text class="end" x="{3}" y="{4}">{5}</text>)",
        kLeft, y.scale(tick), kRight, kLeft - 8, y.scale(tick) + 4, y.spell(tick));
  }
  frame += markup(R"(<path class="axis" d="M{} {}V{}H{}"/>)", kLeft, kTop, bottom, kRight);
  frame += markup(R"(<text class="middle" x="{}" y="{}">{}</text>)", (kLeft + kRight) / 2,
                  bottom + 40, x.title);
  frame +=
      markup(R"svg(<text class="middle" transform="translate(12 {}) rotate(-90)">{}</text>)svg",
             (kTop + bottom) / 2, y.title);
  return markup(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="{}">{}{}</svg>)", kFigureWidth,
                bottom + 48, name, frame, marks);
}

Markup slope(const Ceilings::Level& level, double peak, bool is_used, const Scale& x,
             const Scale& y) {
  const double rate = level.read_bytes_per_second;
  const double first = std::max(x.low, y.low / rate);
  const double ridge = peak / rate;
  const double degrees =
      std::atan2(y(peak) - y(first * rate), x(ridge) - x(first)) * 180 / std::numbers::pi;
  return markup(
      R"svg(<g class="roof {0}"><path d="M{1} {2}L{3} {4}"/>)svg"
      R"svg(<text transform="translate({1} {2}) rotate({5})" x="14" y="-4">{6} {7}</text></g>)svg",
      is_used ? "used" : "", x(first), y(first * rate), x(ridge), y(peak), degrees, level.name,
      amount(rate, "B/s"));
}

// A dot with the group's number. Where dots crowd, the number moves aside and points back.
Markup dots(Groups groups, const Scale& x, const Scale& y) {
  constexpr double kRadius = 10;
  std::vector<std::pair<double, double>> taken;
  Markup stems;
  Markup marks;
  for (std::size_t n = 0; n < groups.size(); ++n) {
    const Group& group = groups[n];
    if (!group.verdict || group.intensity() == 0) continue;
    const double rate = group.operations / group.verdict->seconds;
    const double left = x(group.intensity());
    double aside = left;
    while (aside < kRight - kRadius &&
           std::ranges::any_of(
               taken,
               [&](const auto& other) {
                 return std::hypot(other.first - aside, other.second - y(rate)) < 2 * kRadius;
               })) {
      aside += 4;
    }
    taken.emplace_back(aside, y(rate));
    stems += markup(R"(<path class="stem {}" d="M{} {}H{}V{}"/>)", colour_of(group), aside, y(rate),
                    left, y(group.operations / group.roof.seconds));
    marks += markup(
        R"(<a href="#group-{0}" class="dot {1}"><title>{2}: {3} at {4} operations a byte</title>)"
        R"(<circle cx="{5}" cy="{6}" r="{7}"/><text x="{5}" y="{8}">{0}</text></a>)",
        n + 1, colour_of(group), group.name, amount(rate, "op/s"), plain(group.intensity()), aside,
        y(rate), kRadius, y(rate) + 4);
  }
  return stems += marks;
}

}  // namespace

Markup roofline_plot(Groups groups, const Ceilings& ceilings) {
  std::set<std::string> used;
  for (const Group& group : groups) {
    if (group.verdict) used.insert({group.roof.peak, group.roof.level});
  }
  if (used.empty()) used.insert(ceilings.peaks.front().name);
  double peak = 0;
  for (const auto& [name, rate] : ceilings.peaks)
    peak = std::max(peak, used.contains(name) ? rate : 0);

  const double fastest = ceilings.levels.front().read_bytes_per_second;
  const double slowest = ceilings.levels.back().read_bytes_per_second;
  Scale x{peak / fastest / 30, 8 * peak / slowest, kLeft, kRight};
  Scale y{x.low * slowest / 1.5, 2.5 * peak, 420, kTop};
  for (const Group& group : groups) {
    if (!group.verdict || group.intensity() == 0) continue;
    const double rate = group.operations / group.verdict->seconds;
    x = {std::min(x.low, group.intensity() / 8), std::max(x.high, 4 * group.intensity()), x.from,
         x.to};
    y = {std::min({y.low, rate / 2, x.low * slowest / 1.5}), std::max(y.high, 2 * rate), y.from,
         y.to};
  }

  Markup marks;
  for (const auto& level : ceilings.levels)
    marks += slope(level, peak, used.contains(level.name), x, y);
  for (const auto& [name, rate] : ceilings.peaks) {
    if (!used.contains(name)) continue;
    marks +=
        markup(R"(<g class="roof used"><path d="M{} {}H{}"/><text x="{}" y="{}">{} {}</text></g>)",
               x(rate / fastest), y(rate), kRight, x(rate / fastest) + 4, y(rate) - 12, name,
               amount(rate, "op/s"));
  }
  return plot("Roofline", {x, "operations a byte", plain},
              {y, "operations a second", [](double rate) { return amount(rate, ""); }},
              marks += dots(groups, x, y));
}

Markup history_plot(std::span<const TrialRecord> trials) {
  std::vector<double> times;
  double end = 1e-3;
  for (const TrialRecord& trial : trials) {
    if (trial.seconds > 0) times.push_back(trial.seconds);
    end = std::max(end, trial.elapsed_seconds);
  }
  const auto [least, most] = std::ranges::minmax(times);
  const Scale x{0, 1.02 * end, kLeft, kRight, false};
  const Scale y{least / 1.15, most * 1.15, 250, kTop};

  Markup marks;
  Markup steps;
  double best = times[0];
  for (std::size_t n = 0; n < trials.size(); ++n) {
    const auto& [elapsed, seconds, fault] = trials[n];
    if (!fault.empty()) {
      marks += markup(
          R"(<path class="fault" d="M{} {}l8 8m0 -8l-8 8"><title>Trial {}: {}</title></path>)",
          x(elapsed) - 4, kTop, n + 1, fault);
    } else if (seconds > 0) {
      const bool leads = seconds < best || steps.source.empty();
      best = std::min(best, seconds);
      if (leads) {
        steps += steps.source.empty() ? markup("M{} {}", x(elapsed), y(best))
                                      : markup("H{}V{}", x(elapsed), y(best));
      }
      marks += markup(
          R"(<circle class="trial {}" cx="{}" cy="{}" r="4"><title>Trial {}: {}</title></circle>)",
          leads ? "leads" : "", x(elapsed), y(seconds), n + 1, duration(seconds));
    }
  }
  marks += markup(R"(<path class="best" d="{}H{}"/>)", steps, kRight);
  marks += markup(
      R"(<g class="roof"><path d="M{0} {1}H{2}"/><text class="end" x="{2}" y="{3}">default</text></g>)",
      kLeft, y(times[0]), kRight, y(times[0]) - 6);
  return plot("Tuning history", {x, "seconds of search", plain}, {y, "time of one call", duration},
              marks);
}

}  // namespace kiln::report
