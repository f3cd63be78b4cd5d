/// @file
/// All of Kiln's public API.
#pragma once

#include <kiln/buffer.h>
#include <kiln/constant.h>
#include <kiln/device.h>
#include <kiln/device_array.h>
#include <kiln/dtype.h>
#include <kiln/elementwise.h>
#include <kiln/error.h>
#include <kiln/explain.h>
#include <kiln/expr.h>
#include <kiln/facts.h>
#include <kiln/grad.h>
#include <kiln/interrupt.h>
#include <kiln/io.h>
#include <kiln/iterate.h>
#include <kiln/kernel.h>
#include <kiln/operations.h>
#include <kiln/program.h>
#include <kiln/random.h>
#include <kiln/schedule.h>
#include <kiln/tensor.h>
#include <kiln/tensor_name.h>
#include <kiln/tune.h>
