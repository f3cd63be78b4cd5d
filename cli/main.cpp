#include "cli/program.h"
#include "cli/signals.h"

int main(int argc, char** argv) { return kiln::cli::finish(kiln::cli::run_program(argc, argv)); }
