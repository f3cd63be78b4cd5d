// Sorting networks on whole vectors. They need only minima, maxima and constant shuffles, so one
// form serves every instruction set.
//
// A sequence is a list of vectors of one type, end to end. Their number is a power of two from 2
// on, and so is that of their lanes. Floats must not be NaN, and the signs of zeros may change.
#pragma once

#include "codegen/llvm/builder.h"

namespace kiln::cpu {

void sort_vectors(std::vector<Value>& sequence);

/// Takes two sorted sequences of one length, and leaves the lesser half of their elements, sorted,
/// in `low`, and the rest in `high`. The path from `low` to the results is the shorter one.
void merge_vectors(std::vector<Value>& low, std::vector<Value>& high);

}  // namespace kiln::cpu
