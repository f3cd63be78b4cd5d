#include "tuner/measure/measurer.h"

namespace kiln::tuner {

void Measurer::compare_all(std::span<const Comparison> comparisons, const OnResult& on_result) {
  for (std::size_t place = 0; place < comparisons.size(); ++place) {
    on_result(place, compare(*this, comparisons[place]));
  }
}

}  // namespace kiln::tuner
