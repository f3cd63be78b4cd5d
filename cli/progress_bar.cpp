#include "cli/progress_bar.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <iostream>
#include <numeric>
#include <optional>

#include "cli/output.h"

namespace kiln::cli {
namespace {

constexpr int kBarWidth = 20;
/// Of a terminal that does not say.
constexpr std::size_t kUsualHeight = 24;

std::optional<winsize> terminal() {
  winsize window = {};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) != 0) return std::nullopt;
  return window;
}

double seconds_of(const TunePart& part) { return part.count * part.best_seconds; }

}  // namespace

std::vector<std::string> part_rows(std::span<const TunePart> parts, std::size_t most, int current) {
  if (parts.empty() || most < 2) return {};
  std::vector<int> shown(parts.size());
  std::iota(shown.begin(), shown.end(), 0);
  std::ranges::stable_sort(shown, std::greater(),
                           [&](int part) { return seconds_of(parts[part]); });
  shown.resize(std::min(shown.size(), most - 1));
  std::ranges::sort(shown);

  double total = 0;
  for (const TunePart& part : parts) total += seconds_of(part);
  constexpr std::string_view kRow = "{:1}{:>4}  {:>7}  {:>6}  {:>9}  {:>9}  {:>5}  {}";
  std::vector<std::string> rows = {
      fmt::format(kRow, "", "part", "times", "trials", "default", "best", "share", "results")};
  for (const int number : shown) {
    const TunePart& part = parts[number];
    const bool is_timed = part.best_seconds > 0 && part.count > 0;
    rows.push_back(
        fmt::format(kRow, number == current ? ">" : "", number + 1,
                    part.count > 0 ? std::to_string(part.count) : "at bind", part.trials,
                    is_timed ? time_text(part.default_seconds) : "-",
                    is_timed ? time_text(part.best_seconds) : "-",
                    is_timed ? fmt::format("{:.0f}%", 100 * seconds_of(part) / total) : "-",
                    one_line(part.name)));
  }
  return rows;
}

void ProgressBar::show(const TuneProgress& progress) {
  const std::optional<winsize> window = terminal();
  if (!window) return;
  const double elapsed = progress.elapsed.count();
  const std::string filled(static_cast<int>(kBarWidth * std::min(elapsed / budget_, 1.0)), '#');
  std::string bar = fmt::format("[{:.<{}}] {:.1f} s, {}", filled, kBarWidth, elapsed,
                                counted(progress.trials, "trial"));
  if (progress.best_seconds > 0) {
    bar += fmt::format(", best {} (default {})", time_text(progress.best_seconds),
                       time_text(progress.default_seconds));
  }
  // Neither lines that have scrolled away nor one that wraps can be drawn over.
  const std::size_t height = window->ws_row > 0 ? window->ws_row : kUsualHeight;
  std::vector<std::string> lines = part_rows(progress.parts, height - 1, progress.part);
  lines.insert(lines.begin(), std::move(bar));
  for (std::string& line : lines) {
    if (window->ws_col > 0) line.resize(std::min<std::size_t>(line.size(), window->ws_col - 1));
  }
  draw(std::move(lines));
}

// The cursor ends where it began, at the start of the first line.
void ProgressBar::draw(std::vector<std::string> lines) {
  if (lines == shown_) return;
  const std::size_t count = std::max(lines.size(), shown_.size());
  std::string text = "\r";
  for (std::size_t n = 0; n < count; ++n) {
    // Spaces cover what is left of the last line.
    text += fmt::format("{}{:<{}}\r", n > 0 ? "\n" : "", n < lines.size() ? lines[n] : "",
                        std::max<std::size_t>(n < shown_.size() ? shown_[n].size() : 0, 1));
  }
  if (count > 1) text += fmt::format("\x1b[{}A", count - 1);
  std::cerr << text;
  shown_ = std::move(lines);
}

}  // namespace kiln::cli
