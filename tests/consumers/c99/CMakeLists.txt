cmake_minimum_required(VERSION 3.16)
project(c99_consumer C)

find_package(gpumem 1.0 REQUIRED)

add_executable(consumer main.c)
target_link_libraries(consumer PRIVATE gpumem::gpumem ${CMAKE_DL_LIBS})
# Warnings in gpumem's headers count too.
set_target_properties(consumer PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF NO_SYSTEM_FROM_IMPORTED ON)
target_compile_options(consumer PRIVATE -Wall -Wextra -Wstrict-prototypes -pedantic-errors -Werror)
