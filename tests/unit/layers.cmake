# Fails if an include in src/ points up the ladder, or CUDA is named outside driver/cuda, or a
# system outside its folder in os.
cmake_minimum_required(VERSION 3.25)
set(ladder base os driver trace sync placement pages heap transfer residency debug api extras)

file(GLOB folders RELATIVE ${SOURCE}/src ${SOURCE}/src/*)
list(REMOVE_ITEM folders ${ladder} cmake CMakeLists.txt)
if(folders)
  message(SEND_ERROR "on no rung of the ladder: ${folders}")
endif()

foreach(layer IN LISTS ladder)
  list(APPEND allowed ${layer})
  file(GLOB_RECURSE files RELATIVE ${SOURCE}/src ${SOURCE}/src/${layer}/*.[ch]*)
  if(NOT files)
    message(SEND_ERROR "no sources under ${SOURCE}/src/${layer}")
  endif()
  foreach(file IN LISTS files)
    file(STRINGS ${SOURCE}/src/${file} conditions REGEX "^#.*(_WIN32|__linux|__unix|__MINGW)")
    if(conditions)
      message(SEND_ERROR "${file} asks which system it is on: ${conditions}")
    endif()
    file(STRINGS ${SOURCE}/src/${file} includes REGEX "^#include")
    foreach(line IN LISTS includes)
      if(line MATCHES "\"(\\.\\./)*([a-z]+)/" AND CMAKE_MATCH_2 IN_LIST ladder
         AND NOT CMAKE_MATCH_2 IN_LIST allowed)
        message(SEND_ERROR "${file} includes upwards: ${line}")
      endif()
      if(line MATCHES "<(sys/|unistd|pthread|dlfcn|fcntl|sched|windows|io\\.h)" AND NOT file MATCHES "^os/(linux|windows)/")
        message(SEND_ERROR "${file} names the system: ${line}")
      endif()
      # The extras are callers of the library, and may be callers of CUDA as well.
      if(line MATCHES "cuda|nvtx|driver_types" AND NOT file MATCHES "^(driver/cuda|extras)/"
         AND NOT line MATCHES "driver/cuda/open.hpp")
        message(SEND_ERROR "${file} names CUDA: ${line}")
      endif()
    endforeach()
  endforeach()
endforeach()
