// What an exported kernel asks of the processor that it finds itself on.
#pragma once

#include <string>
#include <vector>

#include "export/record.h"
#include "targets/cpu.h"

namespace kiln::exporting {

/// Without the features that the runtime cannot look for. None of those matters to a kernel's
/// speed, and code that is compiled without them cannot come to depend on them.
cpu::Target with_checkable_features(cpu::Target target);

/// Those beyond what every processor of the architecture has.
std::vector<std::string> feature_names(const cpu::Target& target);

/// The runtime's table of Feature: those, and what the operating system must have switched on.
Table feature_table(const cpu::Target& target);

}  // namespace kiln::exporting
