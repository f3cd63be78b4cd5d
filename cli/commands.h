// The commands. Each prints its result on standard output, or throws.
#pragma once

#include "cli/request.h"

namespace kiln::cli {

void run_command(const Request& request);
void tune_command(const Request& request);
void bench_command(const Request& request);
void explain_command(const Request& request);
void devices_command(const Request& request);
void cache_command(const Request& request);

}  // namespace kiln::cli
