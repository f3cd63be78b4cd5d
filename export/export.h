// A kernel as files that another build uses with no Kiln: a C header, and with it a static library
// for the CPU or a source file for CUDA.
#pragma once

#include <kiln/kernel.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/files.h"

namespace kiln::exporting {

struct Exported {
  /// The bytes of NAME.h, then those of libNAME.a or NAME.cu.
  std::vector<std::string> files;
  ScheduleOrigin origin = ScheduleOrigin::automatic;
  /// Such as "avx2" or "sm_80".
  std::string target;
};

/// The kernel that compile() would give, for any target, as the C function `name`. Its arrays are
/// dense. Equal arguments give equal bytes, on one machine with one cache.
Exported export_kernel(const Program& program, const std::string& name, Device device,
                       const CompileOptions& options);

/// The names of those files. Each may replace only the same file of an earlier export.
std::vector<std::pair<std::string, FileKind>> files_of(const std::string& name, Device device);

/// Throws ErrorCode::argument unless a program in C, C++ or for a GPU in CUDA could have a function
/// and a header of this name.
void check_name(const std::string& name, Device device);

}  // namespace kiln::exporting
