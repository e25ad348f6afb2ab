// The types in which a caller may hand over actions.
#pragma once

enum { PF_INT32, PF_INT64, PF_FLOAT32, PF_FLOAT64 };
