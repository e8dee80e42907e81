overload_sources = files('pool_slots.cpp', 'rate_limiter.cpp', 'retry.cpp')
