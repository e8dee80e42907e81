sources = files('connection_pool_test.cpp', 'rate_limiter_test.cpp', 'retry_test.cpp')
