#include "plugin.hpp"

#ifdef SECOND
LibraryState second_plugin(const rouse::TaskLocal<int>& local) { return read_library_state(local); }
#else
LibraryState first_plugin(const rouse::TaskLocal<int>& local) { return read_library_state(local); }
#endif
