# The examples, the plugins and the command, on the host back end and on the stand-in driver.
set(programs quick_start plugin_host)
foreach(example quick_start large_map port_mqforce port_optix port_pypo port_smart_pointers)
  add_executable(cpp_${example} "${PROJECT_SOURCE_DIR}/docs/examples/${example}.cpp")
  target_link_libraries(cpp_${example} PRIVATE gpumem::gpumem)
  gpumem_warnings(cpp_${example})
  list(APPEND programs cpp_${example})
endforeach()
set_target_properties(cpp_port_mqforce cpp_port_optix cpp_port_smart_pointers PROPERTIES CXX_STANDARD 11)

add_executable(plugin_host plugin_host.c)
target_include_directories(plugin_host PRIVATE ..)
foreach(source c_plugin.c cpp_plugin.cpp)
  cmake_path(GET source STEM plugin)
  add_library(${plugin} MODULE ../consumers/plugins/${source})
  target_link_libraries(${plugin} PRIVATE gpumem::loader)
  set_target_properties(${plugin} PROPERTIES PREFIX "")
endforeach()

foreach(backend host cuda)
  foreach(program IN LISTS programs)
    add_test(NAME windows.${program}.${backend} COMMAND ${program})
    set_tests_properties(windows.${program}.${backend} PROPERTIES TIMEOUT 120 ENVIRONMENT GPUMEM_BACKEND=${backend})
  endforeach()
endforeach()

# A program's trace is whole after its exit, and the command reads it under a name that is not ASCII.
gpumem_output_test(windows.traced 0 "" cpp_quick_start)
gpumem_output_test(windows.report 0 "\"complete\":true" gpumem_command report größe.trace --json)
add_test(NAME windows.remove_trace COMMAND "${CMAKE_COMMAND}" -E rm größe.trace)
set_tests_properties(windows.traced PROPERTIES FIXTURES_SETUP trace
  ENVIRONMENT "GPUMEM_BACKEND=host;GPUMEM_TRACE=größe.trace;GPUMEM_DEBUG=on;LC_ALL=C.UTF-8")
set_tests_properties(windows.report PROPERTIES FIXTURES_REQUIRED trace ENVIRONMENT LC_ALL=C.UTF-8)
set_tests_properties(windows.remove_trace PROPERTIES FIXTURES_CLEANUP trace)

add_test(NAME windows.needs_nothing_beside_it COMMAND sh -c
  "\"$0\" -p \"$1\" | sed -n 's/.*DLL Name: //p' | xargs | grep -ix 'kernel32.dll msvcrt.dll'"
  "${CMAKE_OBJDUMP}" $<TARGET_FILE:gpumem>)
