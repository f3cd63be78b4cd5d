// The descriptions of a profile that the text and the HTML page have in common.
#pragma once

#include <span>
#include <string>

#include "explain/profile.h"

namespace kiln::report {

using analysis::Bound;
using analysis::Ceilings;
using analysis::PartProfile;
using analysis::Profile;
using analysis::Traffic;
using analysis::TrialRecord;
using Group = analysis::GroupProfile;

/// Such as "A (4.19 MB), B (4.19 MB)".
std::string traffic_text(std::span<const Traffic> traffic);
/// Such as "M = 512, K = 768".
std::string sizes_text(const Sizes& sizes);
/// The chip, and the threads that were measured.
std::string machine_text(const Profile& profile);
/// For a profile that is_busy().
std::string warning_text(const Profile& profile);

/// Such as "Part 2 of 4: Y, 6 times".
std::string part_heading(const Profile& profile, std::size_t part);
/// Such as "6", or "at bind".
std::string count_text(const PartProfile& part);
/// Such as "Final takes 500 steps of t, in blocks of 8".
std::string loop_text(const analysis::LoopProfile& loop);
/// The numbers of its groups, such as "5-8".
std::string group_numbers(const PartProfile& part);

std::string overhead_text(const Ceilings& ceilings);
std::string work_text(const Group& group);
/// What the schedule adds to the least work. Empty if that is next to nothing.
std::string extra_work_text(const Group& group);
/// Which of its combiners run in order, and why. Empty if none does.
std::string order_text(const Group& group);
/// The names of its kernels on a GPU.
std::string kernels_text(const Group& group);
std::string time_text(const Group& group, const Explanation::Verdict& verdict);
/// Such as "93% of the f32 peak".
std::string share_text(const Group& group, const Explanation::Verdict& verdict);

}  // namespace kiln::report
