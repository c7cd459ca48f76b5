#pragma once

// Included first in every test that sees LibTorch, whose own CHECK would silently replace Catch2's.
#include <c10/util/Logging.h>

#undef CHECK

#include <catch2/catch_test_macros.hpp>
