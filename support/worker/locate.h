// Finding the program kiln-worker that was installed with this library.
#pragma once

#include <string>

namespace kiln {

/// The library or the executable that holds this code.
std::string own_file();

/// The worker that belongs with `file`: in kiln-VERSION beside it, beside it, or in ../bin. Throws
/// ErrorCode::io, listing those places, if there is none.
std::string find_worker(const std::string& file = own_file());

}  // namespace kiln
