// Functions that run when the program or shared library that holds them is loaded or unloaded:
// before its own constructors, and after its own destructors.
//
// The attributes `constructor` and `destructor` would not do. For them, LLVM's C interface writes
// the old sections .ctors and .dtors, which lld leaves unrun.
#pragma once

#define KILN_CALL_FROM(place, function) \
  __attribute__((section(place), used)) static void (*function##_entry)(void) = function
#define KILN_WHEN_LOADED(function) KILN_CALL_FROM(".init_array.00101", function)
#define KILN_WHEN_UNLOADED(function) KILN_CALL_FROM(".fini_array.00101", function)
