#include "explain/report/page.h"

#include <algorithm>
#include <cmath>

#include "explain/report/descriptions.h"
#include "explain/report/figures.h"
#include "explain/report/format.h"
#include "explain/report/style.h"

namespace kiln::report {
namespace {

Markup section(std::string_view title, std::string_view lead, const Markup& body = {}) {
  return markup("<h2>{}</h2><p>{}</p>{}\n", title, lead, body);
}

Markup card(const Markup& body) { return markup(R"(<div class="card">{}</div>)", body); }

Markup bar(double share) {
  return markup(R"({}<span class="bar"><i style="width:{}%"></i></span>)", percent(share),
                100 * std::min(share, 1.0));
}

/// In one call of the whole.
double seconds_of(const Group& group) {
  return group.verdict ? group.count * group.verdict->seconds : 0;
}

Markup tiles(const Explanation& explanation, Groups groups) {
  const auto tile = [](std::string_view label, const std::string& value,
                       std::string_view tone = "") {
    return markup(R"(<div class="{}">{}<b>{}</b></div>)", tone, label, value);
  };
  Markup all;
  if (const std::optional<double> seconds = explanation.seconds())
    all += tile("One call", duration(*seconds));
  double operations = 0;
  double bytes = 0;
  for (const Group& group : groups) {
    operations += group.count * group.operations;
    bytes += group.count * group.bytes;
  }
  const auto slowest = std::ranges::max_element(groups, {}, seconds_of);
  if (slowest != groups.end() && slowest->verdict) {
    all += tile(groups.size() == 1 ? "Verdict" : "Slowest group",
                fmt::format("{}-bound", colour_of(*slowest)), colour_of(*slowest));
    all += tile("Of its ceiling", percent(slowest->verdict->share));
  }
  all += tile("Operations", amount(operations, "op"));
  all += tile("Bytes", amount(bytes, "B"));
  return markup(R"(<div class="tiles">{}</div>)", all);
}

Markup overview(Groups groups) {
  double total = 0;
  for (const Group& group : groups) total += seconds_of(group);
  Markup rows = markup("<tr><th>Group<th>Operations<th>Bytes<th>Op/byte");
  if (total > 0) rows += markup("<th>Time<th>Of all the time<th>Of its ceiling<th>Bound by");
  for (std::size_t n = 0; const Group& group : groups) {
    rows += markup(
        R"(<tr class="{1}"><td><a href="#group-{0}"><span class="badge">{0}</span>{2}</a><td>{3}<td>{4}<td>{5})",
        ++n, colour_of(group), group.name, amount(group.operations, "op"), amount(group.bytes, "B"),
        plain(group.intensity()));
    if (!group.verdict) continue;
    rows += markup(R"(<td>{}<td>{}<td>{}<td class="verdict">{})", duration(group.verdict->seconds),
                   bar(seconds_of(group) / total), bar(group.verdict->share), colour_of(group));
  }
  return card(markup("<table>{}</table>", rows));
}

Markup details_of(const Group& group, std::size_t number) {
  Markup rows;
  const auto row = [&](std::string_view label, const std::string& text) {
    if (!text.empty()) rows += markup("<dt>{}<dd>{}", label, text);
  };
  row("Computes", joined(group.tensors));
  row("Reads", traffic_text(group.reads));
  row("Writes", traffic_text(group.writes));
  row("Not fused", group.why_apart);
  row("Order", order_text(group));
  row("Least work", work_text(group));
  row("Extra work", extra_work_text(group));
  row("Kernels", kernels_text(group));
  Markup heading = markup(R"(<span class="badge">{}</span>{})", number, group.name);
  if (group.verdict) {
    heading += markup(R"( is <span class="verdict">{}-bound</span>, at {})", colour_of(group),
                      share_text(group, *group.verdict));
    row("Time", time_text(group, *group.verdict));
    Markup items;
    for (const std::string& advice : group.verdict->advice) items += markup("<li>{}", advice);
    rows += markup("<dt>Advice<dd><ul>{}</ul>", items);
  }
  return markup(R"(<div class="card {}" id="group-{}"><h3>{}</h3><dl>{}</dl></div>)",
                colour_of(group), number, heading, rows);
}

Markup parts_section(const Profile& profile) {
  Markup rows = markup("<tr><th>Part<th>Times<th>Each<th>Of all the time<th>Schedule<th>Groups");
  for (std::size_t n = 0; const PartProfile& part : profile.parts) {
    rows += markup(R"(<tr><td>{} · {}<td>{}<td>{}<td>{}<td>{}<td><a href="#group-{}">{}</a>)", ++n,
                   part.name, count_text(part), part.seconds ? duration(*part.seconds) : "",
                   part.seconds ? bar(part.share) : Markup(), to_string(part.origin),
                   part.first_group + 1, group_numbers(part));
  }
  return section(
      "Parts",
      "The program is cut into steps. Equal steps are one part, with one kernel and one schedule.",
      card(markup("<table>{}</table>", rows)));
}

Markup fusion_graphs(const Profile& profile) {
  if (!profile.is_parted) return card(fusion_graph(profile.groups));
  Markup all;
  for (std::size_t n = 0; n < profile.parts.size(); ++n) {
    const PartProfile& part = profile.parts[n];
    if (part.group_count == 0) continue;
    all += card(markup("<h3>{}</h3>{}", part_heading(profile, n),
                       fusion_graph(profile.groups_of(part), part.first_group)));
  }
  return all;
}

Markup groups_section(const Profile& profile) {
  const Groups groups = profile.groups;
  if (groups.empty()) return section("Groups", "A call has nothing to do.");
  Markup details;
  for (std::size_t n = 0; n < groups.size(); ++n) details += details_of(groups[n], n + 1);
  Markup all = section("Fusion",
                       "Each box is a group: tensors that are computed together, block by block. "
                       "Each arrow goes through memory.",
                       fusion_graphs(profile));
  return all += section("Groups", "What each one does, what bounds it, and what would help.",
                        markup("{}{}", groups.size() > 1 ? overview(groups) : Markup(), details));
}

/// Empty if none of them has a time.
std::string history_text(const std::vector<TrialRecord>& trials) {
  std::vector<double> times;
  for (const TrialRecord& trial : trials) {
    if (trial.seconds > 0) times.push_back(trial.seconds);
  }
  if (times.empty()) return {};
  const auto faults =
      std::ranges::count_if(trials, [](auto& trial) { return !trial.fault.empty(); });
  return fmt::format("Trials: {}, in {}. The default took {}, and the fastest {}.{}", trials.size(),
                     duration(trials.back().elapsed_seconds), duration(times[0]),
                     duration(std::ranges::min(times)),
                     faults > 0 ? fmt::format(" Crosses mark those that failed: {}.", faults) : "");
}

Markup history_section(const Profile& profile) {
  constexpr std::string_view kTitle = "Tuning history";
  Markup plots;
  for (std::size_t n = 0; n < profile.parts.size(); ++n) {
    const std::vector<TrialRecord>& trials = profile.parts[n].history;
    const std::string text = history_text(trials);
    if (text.empty()) continue;
    if (!profile.is_parted) return section(kTitle, text, card(history_plot(trials)));
    plots += markup(R"(<details class="card"><summary>{}. {}</summary>{}</details>)",
                    part_heading(profile, n), text, history_plot(trials));
  }
  if (!plots.source.empty()) return section(kTitle, "Each part has a search of its own.", plots);
  return section(
      kTitle,
      "The cache holds no search for this program and these sizes. Run kiln tune to make one.");
}

Markup ceilings_section(const Ceilings& ceilings) {
  Markup peaks = markup("<tr><th>Arithmetic<th>Peak");
  for (const auto& [name, rate] : ceilings.peaks)
    peaks += markup("<tr><td>{}<td>{}", name, amount(rate, "op/s"));
  Markup levels = markup("<tr><th>Level<th>Holds<th>Reading<th>Copying");
  for (const auto& level : ceilings.levels) {
    levels += markup("<tr><td>{}<td>{}<td>{}<td>{}", level.name,
                     std::isinf(level.capacity_bytes) ? "" : amount(level.capacity_bytes, "B"),
                     amount(level.read_bytes_per_second, "B/s"),
                     amount(level.copy_bytes_per_second, "B/s"));
  }
  return section(
      "Ceilings",
      fmt::format("Measured along with the kernel. Overhead: {}.", overhead_text(ceilings)),
      markup(R"(<div class="pair">{}{}</div>)", card(markup("<table>{}</table>", peaks)),
             card(markup("<table>{}</table>", levels))));
}

Markup listings(const Explanation& explanation) {
  Markup body;
  const auto add = [&](std::string_view title, const std::string& text) {
    if (text.empty()) return;
    body += markup(R"(<details class="card"><summary>{}</summary><pre>{}</pre></details>)", title,
                   text);
  };
  add("Schedule", to_string(explanation.schedule()));
  add("Loops", explanation.loops());
  add("Registers and shared memory", explanation.resources());
  return section("Code", "The complete schedule can be saved, changed and given back.", body);
}

Markup page(const Explanation& explanation, std::string_view title) {
  const Profile& profile = analysis::profile_of(explanation);
  const Groups groups = profile.groups;
  const std::string sizes = sizes_text(explanation.sizes());
  const std::optional<Ceilings>& ceilings = profile.ceilings;

  Markup body = markup("<h1>{}</h1><p>{}{}{} · {} schedule{}</p>", title, sizes,
                       sizes.empty() ? "" : " · ", machine_text(profile),
                       to_string(explanation.origin()), profile.fast_math ? " · fast_math" : "");
  if (profile.is_busy()) body += markup(R"(<p class="warning">{}</p>)", warning_text(profile));
  for (const analysis::LoopProfile& loop : profile.loops)
    body += markup("<p>{}.</p>", loop_text(loop));
  body += tiles(explanation, groups);
  if (profile.is_parted) body += parts_section(profile);
  body += ceilings ? section("Roofline",
                             "Each dot is a group that does arithmetic, and its stem reaches the "
                             "most that the machine allows it. "
                             "Solid lines are the ceilings that apply.",
                             card(roofline_plot(groups, *ceilings)))
                   : section("Roofline", "Not measured: " + profile.why_unmeasured + ".");
  body += groups_section(profile);
  body += history_section(profile);
  if (ceilings) body += ceilings_section(*ceilings);
  body += listings(explanation);
  return markup(R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{} · Kiln</title><style>{}</style></head>
<body>{}</body></html>
)",
                title, Markup{kStyle}, body);
}

}  // namespace

std::string html_of(const Explanation& explanation, std::string_view title) {
  return page(explanation, title).source;
}

}  // namespace kiln::report

std::string kiln::to_html(const Explanation& explanation) {
  const report::Groups groups = analysis::profile_of(explanation).groups;
  return report::html_of(explanation, groups.empty() ? "Kernel" : groups.back().name);
}
