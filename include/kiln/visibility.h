/// @file
/// Which symbols the shared library exports.
#pragma once

/// Marks what the shared library exports. Every other symbol is hidden.
#define KILN_API __attribute__((visibility("default")))
