// The progress of a search, drawn on standard error if that is a terminal.
#pragma once

#include <kiln/tune.h>

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace kiln::cli {

/// A table of the parts, with its heading, in at most `most` lines. If they do not all fit, those
/// that take the least time are left out. The part at `current` is marked.
std::vector<std::string> part_rows(std::span<const TunePart> parts, std::size_t most,
                                   int current = -1);

/// It leaves nothing behind.
class ProgressBar {
 public:
  explicit ProgressBar(double budget) : budget_(budget) {}
  ~ProgressBar() { draw({}); }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void show(const TuneProgress& progress);

 private:
  void draw(std::vector<std::string> lines);

  double budget_;
  std::vector<std::string> shown_;
};

}  // namespace kiln::cli
