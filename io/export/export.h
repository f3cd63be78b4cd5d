// A kernel as files that another build uses with no Kiln: a C header, and with it a static library
// for the CPU or a source file for CUDA.
#pragma once

#include <kiln/kernel.h>

#include <string>
#include <string_view>
#include <vector>

namespace kiln::exporting {

struct File {
  std::string name;
  std::string bytes;
};

struct Exported {
  /// NAME.h, then libNAME.a or NAME.cu.
  std::vector<File> files;
  ScheduleOrigin origin = ScheduleOrigin::automatic;
  /// Such as "avx2" or "sm_80".
  std::string target;
};

/// The kernel that compile() would give, for any target, as the C function `name`. Its arrays are
/// dense. Equal arguments give equal bytes, on one machine with one cache.
Exported export_kernel(const Program& program, const std::string& name, Device device,
                       const CompileOptions& options);

/// Throws ErrorCode::argument unless a C program could have a function of this name.
void check_name(const std::string& name);

}  // namespace kiln::exporting
