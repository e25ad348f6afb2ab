// All that generated code may call.
#pragma once

#include "compiled/arrays.h"
#include "compiled/clocks.h"
#include "compiled/dict.h"
#include "compiled/generators.h"
#include "compiled/numbers.h"
#include "compiled/row.h"
#include "compiled/sequences.h"
#include "compiled/set.h"
#include "compiled/texts.h"
