# The ABI guard. docs/contributing.md says how to renew its baseline.
set(guard ${with_tools} "${CMAKE_CURRENT_SOURCE_DIR}/guard.sh" $<TARGET_FILE:gpumem>)

foreach(check functions linkage baseline notices_breaks)
  add_test(NAME abi.${check} COMMAND ${guard} ${check})
  set_tests_properties(abi.${check} PROPERTIES LABELS package TIMEOUT 60)
endforeach()

add_custom_target(renew_abi_baseline COMMAND ${guard} renew VERBATIM)
add_dependencies(renew_abi_baseline gpumem)

add_executable(abi_table_test table_test.c)
target_link_libraries(abi_table_test PRIVATE gpumem::loader)
gpumem_warnings(abi_table_test)
add_test(NAME abi.table COMMAND abi_table_test $<TARGET_FILE:gpumem>)
set_tests_properties(abi.table PROPERTIES LABELS package TIMEOUT 60)
