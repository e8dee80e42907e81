#include "plugin.hpp"

#ifdef SECOND
Sighting second_plugin(const rouse::TaskLocal<int>& local) { return look_around(local); }
#else
Sighting first_plugin(const rouse::TaskLocal<int>& local) { return look_around(local); }
#endif
