// The figures for one kind of memory on one device.
#pragma once

#include "gpumem/inspect.h"
#include "heap/directory.hpp"

namespace gpumem::internal {

// These never wait for the device, and change nothing about where later blocks go.
gpumem_stats_t read_stats(Directory& directory, Kind kind, int device);
// Far cheaper than all of the figures.
size_t live_bytes(Directory& directory, Kind kind, int device);
void reset_peaks(Directory& directory, int device);

}  // namespace gpumem::internal
