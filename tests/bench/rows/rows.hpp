// Each file of this folder adds its rows. Adding one measures nothing and touches no device.
#pragma once

#include "harness/row.hpp"

namespace bench {

void add_allocation_rows(Rows& rows);
void add_stream_scaling_rows(Rows& rows);
void add_large_block_rows(Rows& rows);
// `step_files` are the arguments of --steps. They are read now, so that a bad one shows at once.
void add_memory_rows(Rows& rows, const std::vector<std::string>& step_files);
void add_copy_rows(Rows& rows);
void add_paced_rows(Rows& rows);
void add_file_rows(Rows& rows);
void add_batch_rows(Rows& rows);
void add_kind_rows(Rows& rows);
void add_region_rows(Rows& rows);
void add_footprint_rows(Rows& rows);
void add_start_up_rows(Rows& rows);
void add_overlap_rows(Rows& rows);
void add_workload_rows(Rows& rows);
void add_baseline_rows(Rows& rows);
void add_inspection_rows(Rows& rows);

// The start-up rows run this program with one of these flags, which call the function below them.
constexpr const char* kFirstCallFlag = "--first-call";
void print_first_call_ns();
constexpr const char* kFirstGibibyteFlag = "--first-gibibyte";
void print_first_gibibyte_ns();  // Of the earlier release, if one is loaded.

}  // namespace bench
