// What KILN_DUMP=passes shows: the IR after each pass of the compiler.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace kiln {

class PassLog {
 public:
  /// Shows `text()` under the name of the pass, or "unchanged" if the pass before gave the same.
  /// `text` is called only if the dump was asked for.
  void after(std::string_view pass, const std::function<std::string()>& text);

 private:
  std::string last_;
};

}  // namespace kiln
