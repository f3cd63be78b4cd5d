// Groups stand in a column, in the order they run, with their arguments at the left. A tensor
// that skips some groups goes round them on the right, so no edge ever crosses a box.
#include <algorithm>
#include <iterator>
#include <map>

#include "explain/report/descriptions.h"
#include "explain/report/figures.h"
#include "explain/report/format.h"

namespace kiln::report {
namespace {

constexpr double kBoxLeft = 260;
constexpr double kBoxWidth = 380;
constexpr double kBoxRight = kBoxLeft + kBoxWidth;
constexpr double kLine = 20;
constexpr double kGap = 44;
constexpr std::size_t kMostLines = 6;
constexpr std::size_t kMostLanes = 5;
/// In characters.
constexpr std::size_t kLineLength = 46;
constexpr std::size_t kLongestName = 20;

std::string shortened(const std::string& name) {
  return name.size() <= kLongestName ? name : name.substr(0, kLongestName - 1) + "…";
}

std::string label_of(const Traffic& traffic) {
  return fmt::format("{} · {}", shortened(traffic.tensor), amount(traffic.bytes, "B"));
}

std::vector<std::string> at_most(std::vector<std::string> lines) {
  if (lines.size() <= kMostLines) return lines;
  lines.resize(kMostLines);
  lines.back() = "and more";
  return lines;
}

std::vector<std::string> wrapped(const std::vector<std::string>& names) {
  std::vector<std::string> lines;
  for (const std::string& whole : names) {
    const std::string name = shortened(whole);
    if (!lines.empty() && lines.back().size() + name.size() + 2 <= kLineLength) {
      lines.back() += ", " + name;
    } else {
      lines.push_back(name);
    }
  }
  return at_most(std::move(lines));
}

class Drawing {
 public:
  Drawing(Groups groups, std::size_t first) : groups_(groups), first_(first) {
    for (std::size_t n = 0; n < groups.size(); ++n) {
      for (const auto& write : groups[n].writes) writers_.try_emplace(write.tensor, n);
      for (const auto& read : groups[n].reads) last_readers_[read.tensor] = n;
    }
  }

  Markup run() {
    double top = 4;
    for (std::size_t n = 0; n < groups_.size(); ++n) top = add_box(n, top) + kGap;
    for (std::size_t n = 0; n < groups_.size(); ++n) add_edges(n);
    shapes_ += markup(R"svg(<g transform="translate({})">{}</g>)svg",
                      lane_at(std::min(lane_ends_.size(), kMostLanes)) - 4, side_labels_);
    return markup(
        R"(<svg viewBox="0 0 {} {}" role="img" aria-label="Fusion graph"><marker id="tip" )"
        R"(viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto">)"
        R"(<path d="M0 0L8 4L0 8z"/></marker>{}</svg>)",
        kFigureWidth, top - kGap + 4, shapes_);
  }

 private:
  struct Box {
    double top;
    double bottom;
  };

  // Gives its bottom.
  double add_box(std::size_t number, double top) {
    const Group& group = groups_[number];
    std::vector<std::string> inputs;
    for (const auto& read : group.reads) {
      const auto writer = writers_.find(read.tensor);
      if (writer == writers_.end() || writer->second == number) inputs.push_back(label_of(read));
    }
    std::vector<std::string> outputs;
    for (const auto& write : group.writes) {
      if (last_readers_[write.tensor] <= number) outputs.push_back(label_of(write));
    }
    std::vector<std::string> arguments = at_most(std::move(inputs));
    const std::size_t input_count = arguments.size();
    std::ranges::move(at_most(std::move(outputs)), std::back_inserter(arguments));
    const std::vector<std::string> lines = wrapped(group.tensors);
    const double height =
        16 + (kLine * static_cast<double>(std::max(lines.size() + 1, arguments.size())));

    Markup inside = markup(R"(<text class="name" x="{}" y="{}">{} · {}</text>)", kBoxLeft + 14,
                           top + 23, first_ + number + 1, shortened(group.name));
    if (group.verdict) {
      inside += markup(R"(<text class="end" x="{}" y="{}">{}-bound · {}</text>)", kBoxRight - 14,
                       top + 23, colour_of(group), duration(group.verdict->seconds));
    }
    for (double y = top + 23; const std::string& line : lines)
      inside +=
          markup(R"(<text class="code" x="{}" y="{}">{}</text>)", kBoxLeft + 14, y += kLine, line);
    shapes_ += markup(
        R"(<a href="#group-{}" class="box {}"><rect x="{}" y="{}" width="{}" height="{}" rx="8"/>{}</a>)",
        first_ + number + 1, colour_of(group), kBoxLeft, top, kBoxWidth, height, inside);

    double y = top + ((height - (kLine * static_cast<double>(arguments.size() + 1))) / 2);
    for (std::size_t n = 0; n < arguments.size(); ++n) {
      y += kLine;
      const bool is_input = n < input_count;
      shapes_ += markup(
          R"(<text class="code end {}" x="{}" y="{}">{}</text><path class="edge" d="M{} {}h{}"/>)",
          is_input ? "" : "result", kBoxLeft - 40, y + 4, arguments[n],
          is_input ? kBoxLeft - 34 : kBoxLeft, y, is_input ? 32 : -32);
    }
    return boxes_.emplace_back(Box{top, top + height}).bottom;
  }

  void add_edges(std::size_t reader) {
    std::map<std::size_t, std::vector<std::string>, std::greater<>> labels;
    for (const auto& read : groups_[reader].reads) {
      const auto writer = writers_.find(read.tensor);
      if (writer != writers_.end() && writer->second < reader)
        labels[writer->second].push_back(label_of(read));
    }
    double arrival = boxes_[reader].top + 10;
    for (const auto& [writer, tensors] : labels) {
      const std::string label = tensors.size() == 1
                                    ? tensors[0]
                                    : fmt::format("{} + {} more", tensors[0], tensors.size() - 1);
      const double bottom = boxes_[writer].bottom;
      if (writer + 1 == reader) {
        shapes_ += markup(
            R"(<path class="edge" d="M{} {}V{}"/><text class="code" x="{}" y="{}">{}</text>)",
            kBoxLeft + 40, bottom, bottom + kGap - 2, kBoxLeft + 50, bottom + 26, label);
        continue;
      }
      const double lane = lane_at(free_lane(writer, reader) % kMostLanes);
      shapes_ += markup(R"(<path class="edge" d="M{} {}H{}q8 0 8 8V{}q0 8 -8 8H{}"/>)", kBoxRight,
                        bottom - 10, lane - 8, arrival - 8, kBoxRight + 2);
      side_labels_ += markup(R"(<text class="code" y="{}">{}</text>)", arrival + 4, label);
      arrival = std::min(arrival + 14, boxes_[reader].bottom - 4);
    }
  }

  static double lane_at(std::size_t lane) {
    return kBoxRight + 26 + (14 * static_cast<double>(lane));
  }

  std::size_t free_lane(std::size_t from, std::size_t to) {
    auto lane = std::ranges::find_if(lane_ends_, [&](std::size_t end) { return end <= from; });
    if (lane == lane_ends_.end()) lane = lane_ends_.emplace(lane_ends_.end());
    *lane = to;
    return lane - lane_ends_.begin();
  }

  Groups groups_;
  std::size_t first_;
  std::map<std::string, std::size_t> writers_;
  std::map<std::string, std::size_t> last_readers_;
  std::vector<Box> boxes_;
  std::vector<std::size_t> lane_ends_;
  Markup shapes_;
  /// Of the edges on the right, from the outermost lane.
  Markup side_labels_;
};

}  // namespace

Markup fusion_graph(Groups groups, std::size_t first) { return Drawing(groups, first).run(); }

}  // namespace kiln::report
