// Kinds of machine, each as the ways in which its driver differs from 580 on a data-centre card.
#pragma once

#include <cstddef>

namespace test {

struct Profile {
  int version = 13000;
  int devices = 1;
  size_t page_bytes = size_t{2} << 20;
  bool is_stub = false;
  bool has_peer_path = true;
  bool loads_machine_code = true;
  bool compiles_ptx = true;
  bool has_virtual_memory = true;
  bool reserves_addresses = true;
  bool takes_rdma_flag = true;
  bool says_not_ready_when_full = false;
  bool keeps_pinned_addresses = true;
  bool has_concurrent_managed_access = true;
  bool is_integrated = false;
  bool has_only_green_streams = false;
};

// The one that GPUMEM_TEST_PROFILE names.
const Profile& profile();

}  // namespace test
