// The page's three drawings, as SVG. Their colours come from the page's style sheet.
#pragma once

#include <span>

#include "explain/report/descriptions.h"
#include "explain/report/markup.h"

namespace kiln::report {

using Groups = std::span<const Group>;

/// Of every drawing, before the browser scales it.
inline constexpr double kFigureWidth = 900;

/// The class that gives a group its colour.
inline std::string_view colour_of(const Group& group) {
  return group.verdict ? to_string(group.verdict->bound) : "unknown";
}

Markup roofline_plot(Groups groups, const Ceilings& ceilings);
/// `first` is the number of groups that the page has before these.
Markup fusion_graph(Groups groups, std::size_t first = 0);
/// At least one of the trials has a time.
Markup history_plot(std::span<const TrialRecord> trials);

}  // namespace kiln::report
