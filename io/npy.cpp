#include "io/npy.h"

#include <kiln/io.h>

#include <filesystem>

#include "io/archive.h"
#include "io/npy_header.h"
#include "support/fail.h"

namespace kiln {
namespace io {

FileKind npy_kind(const std::string& path) {
  if (path.ends_with(".npz") || path.ends_with(".safetensors")) {
    fail(ErrorCode::argument, "cannot write {}: Kiln reads that format, but writes only .npy",
         path);
  }
  // A file of that name may have been damaged, or be a placeholder such as Git LFS leaves.
  std::error_code error;
  const bool is_named_so = std::filesystem::canonical(path, error).extension() == ".npy";
  return {"a .npy file", [is_named_so](std::string_view start) {
            const bool is_other = starts_as_zip(start) || starts_as_safetensors(start) ||
                                  start.starts_with("SQLite format");
            return start.starts_with(kNpyMagic) || (is_named_so && !is_other);
          }};
}

void write_npy(OutputFile& file, const Buffer& array) {
  if (array.device() != Device::cpu()) {
    fail(ErrorCode::argument, "an array on a GPU cannot be saved: copy it to the host first");
  }
  const DType type = array.type() == bf16 ? f32 : array.type();
  if (type != array.type() || !array.dense()) {
    write_npy(file, Array::copy_of(array, type));
    return;
  }
  const std::string header = npy_header_text(element_type_of(type), array.shape());
  file.write(header.data(), header.size());
  file.write(array.data(), array.element_count() * size_of(type));
}

}  // namespace io

void save_array(const std::string& path, const Buffer& array) {
  OutputFile file(path, io::npy_kind(path));
  io::write_npy(file, array);
  file.commit();
}

}  // namespace kiln
