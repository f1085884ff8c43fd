/* Loads a C and a C++ plugin, which find gpumem.dll themselves, and has them exchange blocks. */
#include <stdio.h>
#include <windows.h>

#include "consumers/plugins/plugin.h"

static const plugin_t* start(HMODULE module) {
  const FARPROC found = module ? GetProcAddress(module, "get_plugin") : NULL;
  const plugin_t* plugin = found ? ((const plugin_t* (*)(void))(void (*)(void))found)() : NULL;
  const char* error = plugin ? plugin->start() : "the plugin does not load";
  if (*error) fprintf(stderr, "%s\n", error);
  return *error ? NULL : plugin;
}

int main(void) {
  const HMODULE first = LoadLibraryA("c_plugin.dll");
  const plugin_t* in_c = start(first);
  const plugin_t* in_cpp = start(LoadLibraryA("cpp_plugin.dll"));
  if (!in_c || !in_cpp || in_c->take(in_cpp->give(3)) != 3) return 1;
  /* The library and its blocks outlast the plugin that loaded it. */
  int* block = in_c->give(4);
  const long live = in_c->live_blocks();
  FreeLibrary(first);
  return live > 0 && in_cpp->live_blocks() == live && in_cpp->take(block) == 4 ? 0 : 1;
}
